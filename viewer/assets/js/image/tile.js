// A rectangle of values, and its picture.

import { clamp, covering } from "../data/selection.js";

/** @import { Numbers } from "../data/numbers.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Colouring } from "./colouring.js" */
/** @import { TilePlace } from "./tiling.js" */

export class Tile {
  #canvas;
  #colouringKey = "";
  /** From a value to the next one across, and down. */
  #strides;

  /** @param {TilePlace} place @param {Numbers} values @param {boolean} isTransposed */
  constructor(place, values, isTransposed) {
    this.place = place;
    this.values = values;
    this.#strides = isTransposed ? [place.height, 1] : [1, place.width];
    this.#canvas = new OffscreenCanvas(place.width, place.height);
    this.bytes = values.byteLength + 4 * values.length;
  }

  /** The columns and rows that are in view, and the number of the first in the whole plane. @param {Span[]} visible */
  #part(visible) {
    const { covers, width, height } = this.place;
    return [width, height].map((length, n) => {
      const [origin, size] = [covers[n][0], (covers[n][1] - covers[n][0]) / length];
      const edges = covering([(visible[n][0] - origin) / size, (visible[n][1] - origin) / size]);
      const [start, stop] = edges.map((edge) => clamp(edge, 0, length));
      return { start, stop, first: Math.round(origin / size) };
    });
  }

  /** How many of its values are in view. @param {Span[]} visible */
  count(visible) {
    return this.#part(visible).reduce((count, { start, stop }) => count * (stop - start), 1);
  }

  /**
   * Passes on each value in view, with its place among all samples of the plane.
   * @param {Span[]} visible @param {(value: number, column: number, row: number) => void} see
   */
  visit(visible, see) {
    const [[x, y], [across, down]] = [this.#part(visible), this.#strides];
    for (let row = y.start; row < y.stop; row++) {
      for (let column = x.start; column < x.stop; column++)
        see(this.values[row * down + column * across], x.first + column, y.first + row);
    }
  }

  /** @param {Colouring} colouring */
  picture(colouring) {
    if (colouring.key === this.#colouringKey) return this.#canvas;
    const [{ values }, { width, height }, [across, down]] = [this, this.place, this.#strides];
    const image = new ImageData(width, height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let row = 0; row < height; row++) {
      for (let column = 0; column < width; column++)
        pixels[row * width + column] = colouring.pixel(values[row * down + column * across]);
    }
    this.#canvas.getContext("2d")?.putImageData(image, 0, 0);
    this.#colouringKey = colouring.key;
    return this.#canvas;
  }
}
