// Which part of a plane is on which pixels.

import { confine } from "../data/selection.js";
import { Frame } from "../plot/frame.js";
import { Scale } from "../plot/scale.js";

/** @import { Span } from "../data/types.js" */
/** @import { Move } from "../plot/gestures.js" */

export class Viewport {
  /**
   * @param {Span[]} room The pixels that may be used, across and down.
   * @param {number[]} lengths Of the plane, across and down.
   * @param {number[] | undefined} box What is shown, in a room of any shape: left, right, first row, last row.
   * @param {number | undefined} aspect An element's height over its width, or nothing to fill the room.
   * @param {boolean} upward Whether the first row is at the bottom.
   */
  constructor(room, lengths, box, aspect, upward) {
    this.room = room;
    this.lengths = lengths;
    const wanted = lengths.map((length, n) =>
      confine(box ? [box[2 * n], box[2 * n + 1]] : [0, length], length),
    );
    let zooms = wanted.map(([low, high], n) => (room[n][1] - room[n][0]) / (high - low));
    if (aspect) {
      const zoom = Math.min(zooms[0], zooms[1] / aspect);
      zooms = [zoom, zoom * aspect];
    }
    const [x, y] = wanted.map((span, n) => {
      const size = Math.max(1, Math.round((span[1] - span[0]) * zooms[n]));
      const start = Math.round((room[n][0] + room[n][1] - size) / 2);
      return new Scale(span, n === 1 && upward ? [start + size, start] : [start, start + size]);
    });
    this.frame = new Frame(x, y);
    this.scales = [x, y];
  }

  /** The box that fills the room after a gesture, or nothing if that is the whole plane. @param {Move} move */
  moved({ anchor, shift, zoom }) {
    const spans = /** @type {const} */ (["x", "y"]).map((side, n) => {
      const move = { anchor: anchor[side], shift: shift[side], zoom };
      return this.scales[n].moved(this.room[n], move, this.lengths[n]);
    });
    const isWhole = spans.every(([low, high], n) => high - low > this.lengths[n] - 0.01);
    return isWhole ? undefined : spans.flat().map((edge) => Number(edge.toFixed(2)));
  }
}
