// Scrolls through rows and columns that are too many to lay out. Pairs are down, then across.

import { clamp } from "../data/selection.js";
import { h } from "./dom.js";
import { onKeys } from "./keys.js";

/** @import { Span } from "../data/types.js" */

/** Browsers cap the size of an element. Past this, a pixel of scrolling passes several cells. */
const MOST_PIXELS = 4_000_000;

export class Scroller {
  /** The first row and column in view. */
  first = [0, 0];
  #last = [0, 0];
  #sizes = [1, 1];
  #page = 1;
  /** Where we last saw or put the scroll bars. */
  #offsets = [0, 0];
  #extent = h("div", "extent");

  /**
   * @param {HTMLElement} content Stays in view. @param {AbortSignal} lifetime
   * @param {(first: number[]) => void} scrolled @param {() => void} resized
   */
  constructor(content, lifetime, scrolled, resized) {
    const properties = { className: "scroller", tabIndex: 0, role: "region" };
    const element = (this.element = h(
      "div",
      properties,
      h("div", "pinned", content),
      this.#extent,
    ));
    /** @param {number[]} cells */
    const by = (...cells) =>
      scrolled(this.first.map((at, n) => clamp(at + cells[n], 0, this.#last[n])));
    element.onscroll = () => {
      const offsets = [element.scrollTop, element.scrollLeft];
      const first = this.first.map((at, n) =>
        offsets[n] === this.#offsets[n] ? at : this.#cellAt(offsets[n], n),
      );
      this.#offsets = offsets;
      if (first.join() !== this.first.join()) scrolled((this.first = first));
    };
    // The wheel and the keys count cells, so that none is out of reach in a huge table.
    let turned = [0, 0];
    element.onwheel = (event) => {
      if (event.ctrlKey || this.#last.every((last, n) => last * this.#sizes[n] <= MOST_PIXELS))
        return;
      event.preventDefault();
      const deltas = event.shiftKey
        ? [0, event.deltaX || event.deltaY]
        : [event.deltaY, event.deltaX];
      turned = turned.map((cells, n) => (cells % 1) + deltas[n] / this.#sizes[n]);
      by(...turned.map(Math.trunc));
    };
    onKeys(element, {
      ArrowUp: () => by(-1, 0),
      ArrowDown: () => by(1, 0),
      ArrowLeft: () => by(0, -1),
      ArrowRight: () => by(0, 1),
      PageUp: () => by(-this.#page, 0),
      PageDown: () => by(this.#page, 0),
      Home: () => by(-Infinity, 0),
      End: () => by(Infinity, 0),
    });
    const observer = new ResizeObserver(() =>
      requestAnimationFrame(() => lifetime.aborted || resized()),
    );
    observer.observe(element);
    lifetime.addEventListener("abort", () => observer.disconnect());
  }

  /** @param {number} n */
  #travel(n) {
    return Math.min(this.#last[n] * this.#sizes[n], MOST_PIXELS);
  }

  /** @param {number} offset @param {number} n */
  #cellAt(offset, n) {
    return Math.round(clamp(offset / (this.#travel(n) || 1), 0, 1) * this.#last[n]);
  }

  /**
   * Scrolls as near to `first` as it can, and returns the rows and columns in view.
   * @param {number[]} counts @param {number[]} sizes Of a cell, in pixels.
   * @param {number[]} headings Their size in pixels. @param {number[]} first
   * @returns {Span[]}
   */
  arrange(counts, sizes, headings, first) {
    const { element } = this;
    const room = [element.clientHeight, element.clientWidth];
    const whole = room.map((pixels, n) =>
      Math.max(1, Math.floor((pixels - headings[n]) / sizes[n])),
    );
    const before = this.first;
    [this.#sizes, this.#page] = [sizes, whole[0]];
    this.#last = counts.map((count, n) => Math.max(0, count - whole[n]));
    this.first = first.map((at, n) => clamp(Math.floor(at), 0, this.#last[n]));
    const [height, width] = room.map((_, n) => `calc(100% + ${this.#travel(n)}px)`);
    Object.assign(this.#extent.style, { height, width });
    const [top, left] = this.#offsets.map((offset, n) =>
      this.first[n] === before[n] && this.#cellAt(offset, n) === before[n]
        ? offset
        : (this.first[n] / (this.#last[n] || 1)) * this.#travel(n),
    );
    if (top !== this.#offsets[0] || left !== this.#offsets[1]) {
      element.scrollTo(left, top);
      this.#offsets = [element.scrollTop, element.scrollLeft];
    }
    return this.first.map((at, n) => [at, Math.min(counts[n], at + whole[n] + 1)]);
  }
}
