// The rectangle that data is drawn in, and the axes around it.

import { strokeLines } from "./surface.js";

/** @import { Scale } from "./scale.js" */
/** @import { Ink } from "./surface.js" */
/** @import { Ticks } from "./ticks.js" */

const TICK = 4;
/** The widest label on an upright axis. */
const LABEL_WIDTH = 100;
const TITLE_WIDTH = 18;
/** A label that is too wide is narrowed by up to this much before it is cut. */
const SQUEEZE = 1.4;

/** The room around a plot. @param {number} width Of the canvas. */
export function margins(width, hasColourBar = false) {
  const left = width < 560 ? 52 : 80;
  return { left, right: hasColourBar ? left + 20 : 28, top: 16, bottom: 48 };
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} width */
function cut(context, text, width) {
  const share = width / context.measureText(text).width;
  // From the middle, because an exponent or a serial number is at the end.
  const kept = Math.max(1, Math.floor((text.length * share - 1) / 2));
  return share >= 1 ? text : `${text.slice(0, kept)}…${text.slice(-kept)}`;
}

/** @param {string} title @param {Ticks} ticks */
const withOffset = (title, { offset }) =>
  [title, offset && `add ${offset}`].filter(Boolean).join(" · ");

export class Frame {
  /** @param {Scale} x @param {Scale} y */
  constructor(x, y) {
    this.x = x;
    this.y = y;
    this.left = x.range[0];
    this.right = x.range[1];
    this.top = Math.min(...y.range);
    this.bottom = Math.max(...y.range);
  }

  /** @param {{x: number, y: number}} point */
  contains({ x, y }) {
    return x >= this.left && x < this.right && y > this.top && y < this.bottom;
  }

  /** @param {CanvasRenderingContext2D} context @param {() => void} paint */
  clip(context, paint) {
    context.save();
    context.beginPath();
    context.rect(this.left, this.top, this.x.pixels, this.y.pixels);
    context.clip();
    paint();
    context.restore();
  }

  /** @param {CanvasRenderingContext2D} context @param {Ink} ink @param {string} text */
  drawNote(context, ink, text) {
    Object.assign(context, { fillStyle: ink.muted, textAlign: "center", textBaseline: "middle" });
    context.fillText(text, (this.left + this.right) / 2, (this.top + this.bottom) / 2);
  }

  /** @param {CanvasRenderingContext2D} context @param {Ink} ink @param {Ticks} ticks @param {string} title */
  drawBottomAxis(context, ink, ticks, title) {
    const { bottom } = this;
    Object.assign(context, { fillStyle: ink.muted, textAlign: "center", textBaseline: "top" });
    let taken = -Infinity;
    for (const { pixel, text } of ticks.marks.toSorted((a, b) => a.pixel - b.pixel)) {
      const shown = cut(context, text, 1.5 * LABEL_WIDTH);
      const half = context.measureText(shown).width / 2;
      if (pixel - half < taken) continue;
      taken = pixel + half + 8;
      context.fillText(shown, pixel, bottom + TICK + 4);
      strokeLines(context, ink.muted, [[pixel, bottom, pixel, bottom + TICK]]);
    }
    context.fillStyle = ink.text;
    context.fillText(withOffset(title, ticks), (this.left + this.right) / 2, bottom + 26);
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {Ink} ink @param {Ticks} ticks @param {string} title
   * @param {number} [edge] Where the axis stands.
   * @param {1 | -1} [side] Whether its labels go to the right or to the left.
   */
  drawUprightAxis(context, ink, ticks, title, edge = this.left, side = -1) {
    const textAlign = side < 0 ? "right" : "left";
    Object.assign(context, { fillStyle: ink.muted, textAlign, textBaseline: "middle" });
    const beyond = side < 0 ? edge : context.canvas.clientWidth - edge;
    const room = Math.min(LABEL_WIDTH, beyond - TICK - 4 - TITLE_WIDTH);
    let widest = 0;
    for (const { pixel, text } of ticks.marks) {
      const shown = cut(context, text, SQUEEZE * room);
      widest = Math.max(widest, Math.min(room, context.measureText(shown).width));
      context.fillText(shown, edge + side * (TICK + 4), pixel, room);
      strokeLines(context, ink.muted, [[edge, pixel, edge + side * TICK, pixel]]);
    }
    context.save();
    context.translate(
      edge + side * Math.min(widest + 22, beyond - 9),
      (this.top + this.bottom) / 2,
    );
    context.rotate(-Math.PI / 2);
    Object.assign(context, { fillStyle: ink.text, textAlign: "center" });
    context.fillText(
      withOffset(cut(context, title, Math.max(this.y.pixels + 30, 150)), ticks),
      0,
      0,
    );
    context.restore();
  }
}
