// From values to pixels, or to any other interval, and back.

import { confine } from "../data/selection.js";

/** @import { Span } from "../data/types.js" */

export class Scale {
  /** @param {Span} domain @param {Span} range Where its ends go. @param {boolean} [log] */
  constructor(domain, range, log = false) {
    this.domain = domain;
    this.range = range;
    this.log = log;
    const [low, high] = log ? domain.map(Math.log) : domain;
    this.origin = low;
    this.slope = (range[1] - range[0]) / (high - low);
  }

  /** @param {number} value */
  to(value) {
    const linear = this.log ? Math.log(Math.max(value, 0)) : value;
    return this.range[0] + (linear - this.origin) * this.slope;
  }

  /** @param {number} pixel */
  from(pixel) {
    const linear = this.origin + (pixel - this.range[0]) / this.slope;
    return this.log ? Math.exp(linear) : linear;
  }

  get pixels() {
    return Math.abs(this.range[1] - this.range[0]);
  }

  /**
   * The part of an axis that fills `room` after a drag and a zoom.
   * @param {Span} room In pixels.
   * @param {{anchor: number, shift: number, zoom: number}} move
   * @param {number} length
   */
  moved(room, { anchor, shift, zoom }, length) {
    const [a, b] = room.map((pixel) => this.from(anchor + (pixel - anchor) / zoom - shift));
    return confine([Math.min(a, b), Math.max(a, b)], length);
  }
}

/** A range of some width, even if all values are equal. @param {Span} span @param {boolean} log @returns {Span} */
export function widened([low, high], log) {
  if (low !== high) return [low, high];
  const margin = Math.abs(low) / 2 || 0.5;
  return log ? [low / 2, high * 2] : [low - margin, high + margin];
}
