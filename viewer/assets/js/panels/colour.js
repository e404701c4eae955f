// The colour map, and its range on a histogram of the values in view.

import { clamp } from "../data/selection.js";
import { COLOUR_MAPS } from "../plot/colour-maps.js";
import { Scale } from "../plot/scale.js";
import { Surface, strokeLines } from "../plot/surface.js";
import { store } from "../state.js";
import { button, h, menu, press, section } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { toggleFlag } from "../views/controls.js";

/** @import { Colouring, Distribution } from "../image/colouring.js" */
/** @import { Ink } from "../plot/surface.js" */

const BINS = 48;
const INSET = 6;
const ENDS = /** @type {const} */ (["vmin", "vmax"]);

export class ColourPanel {
  /** @type {{distribution: Distribution, colouring: Colouring} | undefined} */
  #shown;
  #map = menu("Colour map", COLOUR_MAPS, (cmap) => store.update({ cmap }));
  #log = button("Log", () => toggleFlag("log"));
  #auto = button("Auto", () => store.update({ vmin: undefined, vmax: undefined }));
  #inputs = ["Lowest value", "Highest value"].map((ariaLabel, n) => {
    const input = h("input", { type: "number", step: "any", ariaLabel });
    input.onchange = () =>
      store.update({ [ENDS[n]]: input.value ? input.valueAsNumber : undefined });
    return input;
  });

  /** @param {AbortSignal} lifetime @param {() => Promise<number[]>} fullRange */
  constructor(lifetime, fullRange) {
    this.surface = new Surface((context, ink) => this.#paint(context, ink), lifetime);
    const { canvas, element } = this.surface;
    element.classList.add("histogram");
    Object.assign(canvas, { tabIndex: -1, ariaLabel: "Histogram of the values in view" });
    canvas.onpointerdown = (event) => this.#drag(event);
    const full = button("Full", async () => {
      full.ariaBusy = "true";
      const [vmin, vmax] = await fullRange();
      full.ariaBusy = "false";
      if (!lifetime.aborted) store.update({ vmin, vmax });
    });
    this.#log.title = "Logarithmic scale (L)";
    this.#auto.title = "Follow the values in view, without their outliers";
    full.title = "From the least to the greatest value in view";
    this.element = section(
      "Colour",
      h("div", "row", this.#map, this.#log, this.#auto, full),
      element,
      h("div", "row ends", ...this.#inputs),
    );
  }

  /** @param {Distribution} distribution @param {Colouring} colouring */
  show(distribution, colouring) {
    this.#shown = { distribution, colouring };
    this.#map.value = colouring.cmap;
    press(this.#log, colouring.scale.log);
    press(
      this.#auto,
      ENDS.every((end) => store.state[end] === undefined),
    );
    this.#inputs.forEach((input, n) => {
      const { domain } = colouring.scale;
      const text = colouring.hasRange ? format.within(domain[n], domain[1] - domain[0], 6) : "";
      if (document.activeElement !== input) input.value = text;
    });
    this.surface.redraw();
  }

  /** @param {Distribution} distribution */
  #scale(distribution) {
    const log = Boolean(store.state.log);
    return new Scale(distribution.full(log), [INSET, this.surface.width - INSET], log);
  }

  /** Moves the nearer end of the range. @param {PointerEvent} event */
  #drag(event) {
    if (!this.#shown) return;
    const { canvas } = this.surface;
    const scale = this.#scale(this.#shown.distribution);
    const ends = this.#shown.colouring.scale.domain;
    const pixels = ends.map((end) => clamp(scale.to(end), ...scale.range));
    const moved = event.offsetX < (pixels[0] + pixels[1]) / 2 ? 0 : 1;
    const [least, most] = moved ? [pixels[0] + 1, scale.range[1]] : [scale.range[0], pixels[1] - 1];
    /** @param {PointerEvent} event */
    const follow = ({ offsetX }) => {
      const value = scale.from(clamp(offsetX, least, most));
      // As many digits as a pixel tells apart.
      const short = format.within(value, scale.domain[1] - scale.domain[0], 4);
      const [vmin, vmax] = ends.with(moved, Number(short));
      store.update({ vmin, vmax });
    };
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = follow;
    canvas.onlostpointercapture = () => (canvas.onpointermove = null);
    follow(event);
  }

  /** @param {CanvasRenderingContext2D} context @param {Ink} ink */
  #paint(context, ink) {
    if (!this.#shown?.distribution.sorted.length) return;
    const { distribution, colouring } = this.#shown;
    const scale = this.#scale(distribution);
    const [width, floor] = [scale.pixels / BINS, this.surface.height - 8];
    const counts = new Array(BINS).fill(0);
    for (const value of distribution.sorted) {
      const bin = Math.floor((scale.to(value) - INSET) / width);
      if (bin >= 0) counts[Math.min(bin, BINS - 1)]++;
    }
    const tallest = Math.max(...counts);
    counts.forEach((count, bin) => {
      // The square root keeps rare values visible beside a background.
      const [left, height] = [INSET + bin * width, Math.sqrt(count / tallest) * (floor - 8)];
      context.fillStyle = ink.line;
      context.fillRect(left, floor - 2 - height, width - 1, height);
      context.fillStyle = colouring.css(scale.from(left + width / 2));
      context.fillRect(left, floor, width + 0.5, 8);
    });
    for (const end of colouring.scale.domain) {
      const pixel = clamp(scale.to(end), ...scale.range);
      strokeLines(context, ink.accent, [[pixel, 4, pixel, floor + 8]], 2);
      context.fillStyle = ink.accent;
      context.beginPath();
      context.arc(Math.round(pixel), 5, 4.5, 0, 2 * Math.PI);
      context.fill();
    }
  }
}
