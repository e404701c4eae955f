// From values to colours, with a range taken from the values in view unless one is given.

import { DEFAULT_MAP, palette } from "../plot/colour-maps.js";
import { Scale, widened } from "../plot/scale.js";

/** @import { Span } from "../data/types.js" */
/** @import { State } from "../state.js" */
/** @import { Tile } from "./tile.js" */

/** The share of values at each end that the automatic range leaves out. */
const OUTLIERS = 0.002;

/** How the finite values of some tiles are spread. */
export class Distribution {
  /** @param {Tile[]} tiles */
  constructor(tiles) {
    const total = tiles.reduce((sum, tile) => sum + tile.values.length, 0);
    const picked = tiles.flatMap((tile) => tile.sample((2 * tile.values.length) / total));
    this.sorted = Float64Array.from(picked).sort();
    this.min = Math.min(...tiles.map((tile) => tile.extremes.min));
    this.max = Math.max(...tiles.map((tile) => tile.extremes.max));
    this.leastPositive = Math.min(...tiles.map((tile) => tile.extremes.leastPositive));
  }

  /** @param {boolean} log @returns {Span} */
  full(log) {
    const low = log ? this.leastPositive : this.min;
    return widened(low <= this.max ? [low, this.max] : [1, 1], log);
  }

  /** @param {boolean} log @returns {Span} */
  typical(log) {
    const values = log ? this.sorted.filter((value) => value > 0) : this.sorted;
    const skip = Math.floor(values.length * OUTLIERS);
    const [low, high] = [values[skip], values[values.length - 1 - skip]];
    return low < high ? [low, high] : this.full(log);
  }
}

export class Colouring {
  /** @param {State} state @param {Distribution} distribution */
  constructor({ cmap = DEFAULT_MAP, log = false, vmin, vmax }, distribution) {
    const automatic = distribution.typical(log);
    const [low, high] = [vmin, vmax].map((end, n) =>
      end === undefined || (log && end <= 0) ? automatic[n] : end,
    );
    this.cmap = cmap;
    this.colours = palette(cmap);
    this.scale = new Scale(widened([Math.min(low, high), Math.max(low, high)], log), [0, 256], log);
    this.key = `${cmap} ${log} ${this.scale.domain}`;
  }

  /** The colour of a value, for CSS. @param {number} value */
  css(value) {
    const shade = Math.max(0, Math.min(255, Math.floor(this.scale.to(value))));
    return `rgb(${new Uint8Array(this.colours.buffer, 4 * shade, 3).join(" ")})`;
  }
}
