// The documents that the API returns.

/**
 * @typedef {object} Child
 * @property {string} name
 * @property {"group" | "array" | "unreadable"} kind
 * @property {string} [format]
 * @property {number[]} [shape]
 * @property {string} [stored_dtype]
 * @property {string} [error]
 */

/**
 * @typedef {object} GroupNode
 * @property {"group"} kind
 * @property {string} format
 * @property {Record<string, any>} attributes
 * @property {Child[]} children
 * @property {string | null} next
 * @property {boolean} listable
 */

/**
 * The lengths of the chunks along an axis: one for all, or a list in which a pair is a run.
 * @typedef {number | (number | [number, number])[]} ChunkLengths
 */

/**
 * @typedef {object} ArrayNode
 * @property {"array"} kind
 * @property {string} format
 * @property {Record<string, any>} attributes
 * @property {number[]} shape
 * @property {string} dtype
 * @property {string} stored_dtype
 * @property {(string | null)[]} dims
 * @property {unknown} fill_value
 * @property {ChunkLengths[]} chunk_shapes
 * @property {number[][]} subchunk_shapes
 * @property {{name: string, configuration?: Record<string, any>}[]} codecs
 * @property {boolean} sparse
 */

/**
 * @typedef {object} Plan
 * @property {number[]} shape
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
