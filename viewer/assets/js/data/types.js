// The documents that the API returns.

/**
 * @typedef {object} Child
 * @property {string} name
 * @property {"group" | "array" | "unreadable"} kind
 * @property {string} [format]
 * @property {number[]} [shape]
 * @property {string} [stored_dtype]
 * @property {(string | null)[]} [dims]
 * @property {string} [units]
 * @property {string} [long_name]
 * @property {string} [error]
 */

/**
 * @typedef {object} GroupNode
 * @property {"group"} kind
 * @property {string} format
 * @property {Map<string, unknown>} attributes
 * @property {Child[]} children
 * @property {string | null} next
 * @property {boolean} listable
 * @property {Pyramid} [pyramid]
 * @property {Collection} [collection]
 */

/** @typedef {{members: number, axis: string | null, gaps: string[]}} Collection */

/**
 * @typedef {object} Pyramid
 * @property {string} path
 * @property {{path: string, shape: number[], scale: number[], translation: number[]}[]} levels
 */

/**
 * @typedef {object} AxisSummary
 * @property {string | null} name
 * @property {number} length
 * @property {string} [role]
 * @property {string} [units]
 * @property {string} [calendar]
 * @property {{path?: string, dtype: string, first?: unknown, last?: unknown, min?: unknown}} [coordinate]
 * @property {string} [error]
 */

/** @typedef {{index: number, label: string, name: string}} Match */

/**
 * The lengths of the chunks along an axis: one for all, or a list in which a pair is a run.
 * @typedef {number | (number | [number, number])[]} ChunkLengths
 */

/**
 * @typedef {object} ArrayNode
 * @property {"array"} kind
 * @property {string} format
 * @property {Map<string, unknown>} attributes
 * @property {number[]} shape
 * @property {string} dtype
 * @property {string} stored_dtype
 * @property {AxisSummary[]} axes
 * @property {string} [units]
 * @property {string} [calendar]
 * @property {object} [missing]
 * @property {object} [packing]
 * @property {Collection} [collection]
 * @property {Pyramid} [pyramid]
 * @property {unknown} fill_value
 * @property {ChunkLengths[]} chunk_shapes
 * @property {number[][]} subchunk_shapes
 * @property {{name: string, configuration?: Record<string, any>}[]} codecs
 * @property {boolean} sparse
 */

/**
 * @typedef {object} Plan
 * @property {number[]} shape
 * @property {Span[]} spans
 * @property {number} chunk_count
 * @property {number} bytes_to_decode
 * @property {number} bytes_to_return
 * @property {string | null} refused
 */

/** @typedef {Record<string, string | number | undefined>} Query */

/**
 * From one place on an axis to another. Element `i` lies between `i` and `i + 1`.
 * @typedef {[number, number]} Span
 */

export {};
