// A rectangle of values, and its picture.

/** @import { Numbers } from "../data/numbers.js" */
/** @import { Colouring } from "./colouring.js" */
/** @import { TilePlace } from "./tiling.js" */

/** About how many values of a tile go into the histogram. */
const SAMPLES = 4096;

export class Tile {
  #canvas;
  #colouringKey = "";

  /** @param {TilePlace} place @param {Numbers} values @param {boolean} isTransposed */
  constructor(place, values, isTransposed) {
    this.place = place;
    this.values = values;
    this.isTransposed = isTransposed;
    this.#canvas = new OffscreenCanvas(place.width, place.height);
    this.bytes = values.byteLength + 4 * values.length;
    let [min, max, leastPositive] = [Infinity, -Infinity, Infinity];
    for (let n = 0; n < values.length; n++) {
      const value = values[n];
      if (!Number.isFinite(value)) continue;
      if (value < min) min = value;
      if (value > max) max = value;
      if (value > 0 && value < leastPositive) leastPositive = value;
    }
    this.extremes = { min, max, leastPositive };
  }

  /** Finite values from all over the tile, in proportion to its size. @param {number} share */
  sample(share) {
    const { values } = this;
    const wanted = Math.min(values.length, Math.ceil(SAMPLES * share));
    const picked = [];
    for (let n = 0; n < wanted; n++) {
      // Steps of the golden ratio never fall into line with the rows.
      const place =
        wanted === values.length ? n : Math.floor(((n * 0.618033988749895) % 1) * values.length);
      if (Number.isFinite(values[place])) picked.push(values[place]);
    }
    return picked;
  }

  /** Missing values are transparent. @param {Colouring} colouring */
  picture({ key, colours, scale }) {
    if (key === this.#colouringKey) return this.#canvas;
    const { values } = this;
    const { width, height } = this.place;
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    const [across, down] = this.isTransposed ? [height, 1] : [1, width];
    for (let row = 0; row < height; row++) {
      for (let column = 0; column < width; column++) {
        const shade = scale.to(values[row * down + column * across]);
        if (!Number.isNaN(shade))
          pixels[row * width + column] = colours[shade > 255 ? 255 : shade > 0 ? shade | 0 : 0];
      }
    }
    this.#canvas.getContext("2d")?.putImageData(image, 0, 0);
    this.#colouringKey = key;
    return this.#canvas;
  }
}
