// Which tiles a view needs: from the coarsest level that is sharp enough, at the step that it needs.

import { clamp, range, select } from "../data/selection.js";

/** @import { Level } from "../data/levels.js" */
/** @import { Span } from "../data/types.js" */

/**
 * @typedef {object} TilePlace
 * @property {string} key
 * @property {Span[]} spans Its elements in its level, across and down.
 * @property {Span[]} covers Where it is drawn, in elements of the opened array.
 * @property {number} width In samples.
 * @property {number} height
 */

/** @typedef {{axes: number[], index: number[], part: string}} Plane The axes are across, then down. */

/** Samples along the side of a tile. */
const [SMALLEST, LARGEST] = [16, 512];
/** A sample may be this many pixels wide before a finer one is fetched. */
const BLUR = Math.SQRT2;

export class Tiling {
  /**
   * @param {Level[]} levels @param {Plane} plane
   * @param {Span[]} visible In elements of the opened array. @param {number[]} pixels
   */
  constructor(levels, plane, visible, pixels) {
    const { axes } = (this.plane = plane);
    const coarsest = visible.map(([low, high], n) =>
      Math.max(1, (BLUR * (high - low)) / pixels[n]),
    );
    /** @param {Level} level */
    const isSharp = ({ factors }) => axes.every((axis, n) => factors[axis] <= coarsest[n] * 1.001);
    /** @param {Level} level */
    const area = ({ factors }) => factors[axes[0]] * factors[axes[1]];
    const level = levels.filter(isSharp).reduce((a, b) => (area(b) > area(a) ? b : a));
    /** @param {number} place @param {number} axis */
    const inLevel = (place, axis) =>
      clamp((place - level.offsets[axis]) / level.factors[axis], 0, level.shape[axis] - 1e-3);
    this.level = level;
    this.index = plane.index.map((at, axis) => Math.floor(inLevel(at + 0.5, axis)));
    this.steps = axes.map(
      (axis, n) => 2 ** Math.max(0, Math.floor(Math.log2(coarsest[n] / level.factors[axis]))),
    );
    this.visible = visible.map(([low, high], n) => [
      inLevel(low, axes[n]),
      inLevel(high - 1e-3, axes[n]),
    ]);
    /** The same for every zoom and pan of one plane. */
    this.planeKey = `${select(plane.index, { [axes[0]]: "x", [axes[1]]: "y" })} ${plane.part}`;
  }

  /** The sizes of tile that would serve, from the largest to the one that wastes least. */
  sizes() {
    const samples = this.visible.map(([low, high], n) => (high - low) / this.steps[n]);
    const isWhole = this.visible.every(
      ([low, high], n) => high - low > this.level.shape[this.plane.axes[n]] - 1,
    );
    const enough = Math.max(...samples) / (isWhole ? 1 : 4);
    const sizes = [LARGEST];
    for (let size = LARGEST / 2; size >= Math.max(enough, SMALLEST); size /= 2) sizes.push(size);
    return sizes;
  }

  /** From the middle outwards. @param {number} [size] @returns {TilePlace[]} */
  tiles(size = Math.min(...this.sizes())) {
    const { level, steps, plane } = this;
    const [columns, rows] = this.visible.map(([low, high], n) => {
      const [side, length] = [size * steps[n], level.shape[plane.axes[n]]];
      /** @type {Span[]} */
      const spans = [];
      for (let start = low - (low % side); start <= high; start += side) {
        spans.push([Math.round(start), Math.min(Math.round(start) + side, length)]);
      }
      return spans.sort(
        (a, b) => Math.abs(a[0] + a[1] - low - high) - Math.abs(b[0] + b[1] - low - high),
      );
    });
    return rows.flatMap((row) => columns.map((column) => this.#place([column, row])));
  }

  /** The selection that covers some tiles. @param {{spans: Span[]}[]} tiles */
  sel(tiles) {
    const ranges = this.plane.axes.map((axis, n) => {
      const edges = tiles.flatMap(({ spans }) => spans[n]);
      return [axis, range(Math.min(...edges), Math.max(...edges), this.steps[n])];
    });
    return select(this.index, Object.fromEntries(ranges));
  }

  /** @param {Span[]} spans @returns {TilePlace} */
  #place(spans) {
    const { level, steps, plane } = this;
    const samples = spans.map(([start, stop], n) => Math.ceil((stop - start) / steps[n]));
    /** @type {Span[]} */
    const covers = plane.axes.map((axis, n) => {
      const start = level.offsets[axis] + spans[n][0] * level.factors[axis];
      return [start, start + samples[n] * steps[n] * level.factors[axis]];
    });
    const key = `${level.path} ${this.sel([{ spans }])} ${plane.axes} ${plane.part}`;
    return { key, spans, covers, width: samples[0], height: samples[1] };
  }
}
