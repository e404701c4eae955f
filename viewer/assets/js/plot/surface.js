// A canvas that fills its box, is sharp on any screen, and takes its colours from the theme.

import { h } from "../ui/dom.js";

/** @typedef {Record<"text" | "muted" | "line" | "faint" | "accent" | "paper", string>} Ink */

export class Surface {
  canvas = h("canvas", { tabIndex: 0, role: "img" });
  element = h("div", "surface", this.canvas);
  context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  width = 0;
  height = 0;
  #frame = 0;
  #paint;

  /**
   * @param {(context: CanvasRenderingContext2D, ink: Ink) => void} paint
   * @param {AbortSignal} lifetime
   * @param {() => void} [resized]
   */
  constructor(paint, lifetime, resized) {
    this.#paint = paint;
    const observer = new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [Math.floor(contentRect.width), Math.floor(contentRect.height)];
      resized?.();
      this.#draw();
    });
    observer.observe(this.element);
    lifetime.addEventListener("abort", () => observer.disconnect());
    addEventListener("theme", () => this.redraw(), { signal: lifetime });
  }

  redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const { canvas, context, width, height } = this;
    if (!width || !height || !canvas.isConnected) return;
    const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== columns || canvas.height !== rows) {
      Object.assign(canvas, { width: columns, height: rows });
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    context.font = `11px ${style.fontFamily}`;
    const names = ["text", "muted", "line", "faint", "accent", "paper"];
    const ink = names.map((name) => [name, style.getPropertyValue(`--${name}`)]);
    this.#paint(context, Object.fromEntries(ink));
  }
}

/** The nearest edge between the screen's pixels. @param {number} pixel */
export const snap = (pixel) => Math.round(pixel * devicePixelRatio) / devicePixelRatio;

/**
 * Upright or level lines, each given as `[x0, y0, x1, y1]`.
 * @param {CanvasRenderingContext2D} context @param {string} colour @param {number[][]} lines
 * @param {number} [width]
 */
export function strokeLines(context, colour, lines, width = 1) {
  context.beginPath();
  for (const line of lines) {
    const [x0, y0, x1, y1] = line.map((pixel) => snap(pixel - width / 2) + width / 2);
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke();
}
