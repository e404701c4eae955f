// An opened array: its axes, its levels, and reads of it. What they mean is the server's word.

import { getJson, request, url } from "./api.js";
import { Budget, getPlan } from "./cost.js";
import { AxisGrid } from "./grid.js";
import { parseExactly } from "./json.js";
import { evenStep, readLabels, shortDates } from "./labels.js";
import { levelsOf } from "./levels.js";
import { nameOf } from "./nodes.js";

/** @import { Labels } from "./labels.js" */
/** @import { ArrayNode, AxisSummary } from "./types.js" */

/**
 * @typedef {object} AxisParts
 * @property {string} name
 * @property {AxisGrid} [grid]
 * @property {number} [spacing] The size of an element in space, in the axis's units.
 * @property {boolean} upward Whether later elements belong higher in a picture.
 * @property {Labels} [labels] They may arrive after the array is open.
 * @property {string} [failure] Why its labels cannot be read.
 */

/** @typedef {AxisSummary & AxisParts} Axis */

/** Stored numbers grow up the picture, except depths and pressures. An image's rows go down. @param {AxisSummary} axis */
function isUpward({ coordinate, role }) {
  const { path, first, last } = coordinate ?? {};
  const grows = path || role === "y" || role === "latitude";
  if (!grows || typeof first !== "number" || typeof last !== "number") return false;
  return last > first !== (role === "down");
}

/** Raises `labels` when an axis gets its labels, or fails to. */
export class OpenArray extends EventTarget {
  budget = new Budget();

  /**
   * @param {string} path @param {ArrayNode} node
   * @param {boolean} stored Whether to show stored values rather than decoded ones.
   * @param {AbortSignal} lifetime
   */
  constructor(path, node, stored, lifetime) {
    super();
    this.path = path;
    this.name = nameOf(path);
    this.node = node;
    this.dtype = stored ? node.stored_dtype : node.dtype;
    this.decode = stored ? "false" : undefined;
    /** Whether exact values are shown as dates. */
    this.hasDates = Boolean(node.calendar) && !stored;
    this.units = (stored && node.packing ? "" : node.units) ?? "";
    this.levels = levelsOf(path, node);
    const scale = node.pyramid?.levels.find((level) => level.path === path)?.scale;
    /** @type {Axis[]} */
    this.axes = node.axes.map((axis, n) => {
      const [{ length, role }, chunks] = [axis, node.chunk_shapes[n]];
      const subchunks = node.subchunk_shapes.map((shape) => shape[n]);
      const size = role === "time" || role === "channel" ? 0 : (scale?.[n] ?? evenStep(axis) ?? 0);
      return {
        ...axis,
        name: axis.name ?? `dim_${n}`,
        grid: chunks && length > 0 ? new AxisGrid(chunks, subchunks, length) : undefined,
        spacing: Math.abs(size) || undefined,
        // FITS has its first row at the bottom.
        upward: node.format === "fits" || isUpward(axis),
      };
    });
    /** Settles when every axis has the labels that it will get. */
    this.labelled = Promise.all(this.axes.map((_, n) => this.#label(n, lifetime)));
  }

  /** @param {number} n @param {AbortSignal} lifetime */
  async #label(n, lifetime) {
    const axis = this.axes[n];
    try {
      axis.labels = await readLabels(this.path, n, axis, lifetime);
    } catch (error) {
      axis.failure = /** @type {Error} */ (error).message;
    }
    if (!lifetime.aborted) this.dispatchEvent(new Event("labels"));
  }

  /** @param {string | undefined} sel */
  query(sel) {
    return { sel, decode: this.decode };
  }

  /** @param {string | undefined} sel @param {AbortSignal} signal @param {string} [path] A level. */
  plan(sel, signal, path = this.path) {
    return getPlan(path, this.query(sel), signal);
  }

  /** Exact values in C order. @param {string | undefined} sel @param {AbortSignal} signal @returns {Promise<unknown[]>} */
  async exact(sel, signal) {
    if (this.hasDates)
      return shortDates((await getJson("labels", this.path, { sel }, signal)).labels);
    const address = url("slice", this.path, { ...this.query(sel), format: "json" });
    const answer = parseExactly(await (await request(address, { signal })).text());
    return [answer.get("data")].flat(answer.get("shape").length);
  }
}
