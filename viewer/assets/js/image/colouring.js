// From values to colours, by the rules of `format=png`. Unless a range is given, it is that of the
// values in view, however they are cut into tiles.

import { clamp } from "../data/selection.js";
import { DEFAULT_MAP, palette } from "../plot/colour-maps.js";
import { Scale, widened } from "../plot/scale.js";

/** @import { Span } from "../data/types.js" */
/** @import { State } from "../state.js" */
/** @import { Tile } from "./tile.js" */

/** The share of values at each end that the automatic range leaves out. */
const OUTLIERS = 0.002;
/** About how many values go into the histogram. */
const SAMPLES = 16_384;

/** @param {Span} span */
const hasWidth = ([low, high]) => low < high;

/** How the finite values in view are spread. */
export class Distribution {
  /** The automatic range on a linear scale, and on a logarithmic one. @type {Span[]} */
  #typical;

  /** @param {Tile[]} tiles @param {Span[]} visible Across and down. */
  constructor(tiles, visible) {
    const total = tiles.reduce((sum, tile) => sum + tile.count(visible), 0);
    const share = SAMPLES / total;
    /** @type {number[]} */
    const picked = [];
    let [min, max, leastPositive, missing] = [Infinity, -Infinity, Infinity, 0];
    for (const tile of tiles) {
      tile.visit(visible, (value, column, row) => {
        if (Number.isNaN(value)) missing++;
        if (!Number.isFinite(value)) return;
        if (value < min) min = value;
        if (value > max) max = value;
        if (value > 0 && value < leastPositive) leastPositive = value;
        // Irrational steps never fall into line with rows or columns.
        const phase = column * 0.7548776662466927 + row * 0.5698402909980532;
        if (phase - Math.floor(phase) < share) picked.push(value);
      });
    }
    this.min = min;
    this.max = max;
    this.leastPositive = leastPositive;
    this.isMissing = total > 0 && missing === total;
    this.sorted = Float64Array.from(picked).sort();
    this.#typical = [false, true].map((log) => {
      const values = log ? this.sorted.filter((value) => value > 0) : this.sorted;
      const skip = Math.floor(values.length * OUTLIERS);
      /** @type {Span} */
      const inner = [values[skip], values[values.length - 1 - skip]];
      return hasWidth(inner) ? inner : [log ? leastPositive : min, max];
    });
  }

  /** Widens the automatic range to hold an earlier one, unless that was of one value or none. @param {Distribution} earlier */
  include(earlier) {
    this.#typical = this.#typical.map((own, n) => {
      const other = earlier.#typical[n];
      if (!hasWidth(other)) return own;
      return hasWidth(own) ? [Math.min(own[0], other[0]), Math.max(own[1], other[1])] : other;
    });
  }

  /** @param {boolean} log @returns {Span} */
  full(log) {
    const low = log ? this.leastPositive : this.min;
    return widened(low <= this.max ? [low, this.max] : [1, 1], log);
  }

  /** Nothing if no value has a place on the scale. @param {boolean} log */
  typical(log) {
    const span = this.#typical[Number(log)];
    return span[0] <= span[1] ? widened(span, log) : undefined;
  }
}

export class Colouring {
  /** @param {State} state @param {Distribution} distribution @param {string} dtype */
  constructor({ cmap = DEFAULT_MAP, log = false, vmin, vmax }, distribution, dtype) {
    const automatic = distribution.typical(log);
    const [low, high] = [vmin, vmax].map((end, n) =>
      end === undefined || (log && end <= 0) ? (automatic?.[n] ?? 1) : end,
    );
    this.hasRange = automatic !== undefined;
    this.cmap = cmap;
    // A PNG keeps one of its 256 colours for what may be missing.
    this.colours = palette(cmap, log || /float|complex/.test(dtype) ? 255 : 256);
    const ends = widened([Math.min(low, high), Math.max(low, high)], log);
    this.scale = new Scale(ends, [0, this.colours.length], log);
    this.key = `${cmap} ${log} ${this.scale.domain}`;
  }

  /** As a pixel of an `ImageData`. It is transparent if the value has no place on the scale. @param {number} value */
  pixel(value) {
    const { colours, scale } = this;
    if (Number.isNaN(value) || (scale.log && value <= 0)) return 0;
    return colours[clamp(scale.to(value), 0, colours.length - 1) | 0];
  }

  /** The same for CSS. @param {number} value */
  css(value) {
    return `rgb(${new Uint8Array(Uint32Array.of(this.pixel(value)).buffer, 0, 3).join(" ")})`;
  }
}
