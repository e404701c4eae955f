// An opened array: its axes, its levels, and reads of it.

import { getJson } from "./api.js";
import { Budget, getPlan } from "./cost.js";
import { AxisGrid } from "./grid.js";
import { readLabels } from "./labels.js";
import { readMultiscale } from "./multiscale.js";
import { getGroup, nameOf, parentOf } from "./nodes.js";

/** @import { Labels } from "./labels.js" */
/** @import { Level } from "./multiscale.js" */
/** @import { ArrayNode } from "./types.js" */

/**
 * @typedef {object} Axis
 * @property {string} name
 * @property {number} length
 * @property {AxisGrid} [grid]
 * @property {number} [spacing] The physical size of an element.
 * @property {Labels} [labels] They may arrive after the array is open.
 */

/** Raises `labels` when an axis gets its labels. */
export class OpenArray extends EventTarget {
  budget = new Budget();
  /** Settles when every axis has the labels that it will get. @type {Promise<unknown>} */
  labelled = Promise.resolve();

  /**
   * @param {string} path @param {ArrayNode} node
   * @param {boolean} stored Whether to show stored values rather than decoded ones.
   * @param {Awaited<ReturnType<typeof readMultiscale>>} multiscale
   */
  constructor(path, node, stored, multiscale) {
    super();
    this.path = path;
    this.name = nameOf(path);
    this.node = node;
    this.dtype = stored ? node.stored_dtype : node.dtype;
    this.decode = stored ? "false" : undefined;
    const { units } = node.attributes;
    this.units = typeof units === "string" && !stored ? units : "";
    /** @type {Axis[]} */
    this.axes = node.shape.map((length, n) => {
      const chunks = node.chunk_shapes[n];
      const subchunks = node.subchunk_shapes.map((shape) => shape[n]);
      return {
        ...multiscale?.axes[n],
        name: node.dims[n] ?? multiscale?.axes[n].name ?? `dim_${n}`,
        length,
        grid: chunks && length > 0 ? new AxisGrid(chunks, subchunks, length) : undefined,
      };
    });
    const [factors, offsets] = [1, 0].map((value) => node.shape.map(() => value));
    /** The array itself, then its coarser copies. @type {Level[]} */
    this.levels = [{ path, dtype: this.dtype, shape: node.shape, factors, offsets }];
    this.levels.push(...(multiscale?.levels ?? []));
  }

  /** @param {string} path @param {ArrayNode} node @param {boolean} stored @param {AbortSignal} signal */
  static async open(path, node, stored, signal) {
    // A source that is one array has no neighbours.
    const parent = parentOf(path) ? await getGroup(parentOf(path)) : null;
    const array = new OpenArray(path, node, stored, await readMultiscale(path, node, parent));
    const labellings = array.axes.map(async (axis, n) => {
      // Without its labels, an axis shows indices and says so.
      axis.labels ??= await readLabels(path, node, n, signal).catch(() => undefined);
      if (axis.labels && !signal.aborted) array.dispatchEvent(new Event("labels"));
    });
    array.labelled = Promise.all(labellings);
    return array;
  }

  /** @param {string | undefined} sel */
  query(sel) {
    return { sel, decode: this.decode };
  }

  /** @param {string | undefined} sel @param {AbortSignal} signal @param {string} [path] A level. */
  plan(sel, signal, path = this.path) {
    return getPlan(path, this.query(sel), signal);
  }

  /** Exact values, as nested lists. @param {string | undefined} sel @param {AbortSignal} signal */
  async exact(sel, signal) {
    const query = { ...this.query(sel), format: "json" };
    return (await getJson("slice", this.path, query, signal)).data;
  }
}
