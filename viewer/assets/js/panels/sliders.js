// A slider for each axis that the view does not show, with keys and play.

import { clamp } from "../data/selection.js";
import { store } from "../state.js";
import { fill, h, iconButton } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { onKeys } from "../ui/keys.js";

/** @import { Axis, OpenArray } from "../data/array.js" */
/** @import { Layout } from "../layout.js" */
/** @import { View } from "../views/controls.js" */

const FRAME_MS = 50;
const MOST_NOTCHES = 120;

/** Marks where chunks begin. @param {Axis} axis */
function notches({ grid, length }) {
  const marks = (grid?.boundaries([0, length], MOST_NOTCHES) ?? []).map((at) => {
    const mark = h("i");
    mark.style.left = `${(100 * (at - 0.5)) / (length - 1)}%`;
    return mark;
  });
  return h("div", "notches", ...marks);
}

/** @param {Axis} axis @param {(at: number) => void} go @param {() => void} togglePlay */
function slider(axis, go, togglePlay) {
  const limits = { min: "0", max: String(axis.length - 1) };
  const track = h("input", { type: "range", ...limits, ariaLabel: axis.name });
  const index = h("input", {
    type: "number",
    ...limits,
    className: "index",
    ariaLabel: `Index of ${axis.name}`,
  });
  track.oninput = () => go(track.valueAsNumber);
  index.onchange = () => go(Math.floor(index.valueAsNumber) || 0);
  const [play, label, marks] = [
    iconButton("play", "", togglePlay),
    h("span", "label"),
    notches(axis),
  ];
  const element = h(
    "div",
    "slider",
    play,
    h("strong", {}, axis.name),
    h("div", "track", marks, track),
    label,
    index,
    h("span", "hint", `of ${format.count(axis.length)}`),
  );
  /** @param {number} at @param {boolean} isPlaying */
  function show(at, isPlaying) {
    track.value = index.value = String(at);
    track.style.setProperty("--done", String(at / (axis.length - 1)));
    track.ariaValueText = label.textContent = format.label(axis, at);
    marks.hidden = !store.state.chunks;
    const title = `${isPlaying ? "Pause" : "Play"} ${axis.name}`;
    if (play.title !== title) fill(play, icon(isPlaying ? "pause" : "play"));
    play.title = play.ariaLabel = title;
  }
  return { element, show };
}

export class Sliders {
  element = h("div", "sliders");
  /** @type {Layout | undefined} */
  #layout;
  /** The axes that have a slider. @type {number[]} */
  #shown = [];
  /** The one that keys move: the last to be used. */
  #active = -1;
  #timer = 0;

  /** @param {OpenArray} array @param {() => View | undefined} view @param {AbortSignal} lifetime */
  constructor(array, view, lifetime) {
    this.axes = array.axes;
    this.view = view;
    this.sliders = array.axes.map((axis, n) =>
      slider(
        axis,
        (at) => this.#go(n, at),
        () => this.#togglePlay(n),
      ),
    );
    this.element.append(...this.sliders.map(({ element }) => element));
    /** @param {number} by */
    const step = (by) => () =>
      this.#go(this.#active, (this.#layout?.index[this.#active] ?? 0) + by);
    const keys = {
      "[": step(-1),
      "]": step(1),
      "{": step(-10),
      "}": step(10),
      " ": () => this.#togglePlay(this.#active),
    };
    onKeys(document.body, keys, lifetime);
    lifetime.addEventListener("abort", () => clearInterval(this.#timer));
  }

  /** @param {Layout} layout */
  update(layout) {
    this.#layout = layout;
    this.#shown = layout.others.filter((n) => this.axes[n].length > 1);
    if (!this.#shown.includes(this.#active)) {
      this.#pause();
      this.#active = this.#shown[0] ?? -1;
    }
    this.element.hidden = this.#shown.length === 0;
    this.sliders.forEach(({ element, show }, n) => {
      element.hidden = !this.#shown.includes(n);
      element.classList.toggle("active", n === this.#active);
      show(layout.index[n], n === this.#active && this.#timer !== 0);
    });
  }

  /** @param {number} axis @param {number} at */
  #go(axis, at) {
    if (axis < 0) return;
    if (axis !== this.#active) this.#pause();
    this.#active = axis;
    store.update({
      index: this.#layout?.index.with(axis, clamp(at, 0, this.axes[axis].length - 1)),
    });
  }

  #pause() {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    this.#timer = 0;
    this.view()?.setPlaying?.(false);
  }

  /** @param {number} axis */
  #togglePlay(axis) {
    const wasPlaying = this.#timer !== 0 && axis === this.#active;
    this.#pause();
    this.#active = axis;
    if (!wasPlaying && axis >= 0) {
      this.view()?.setPlaying?.(true);
      this.#timer = setInterval(() => this.#advance(axis), FRAME_MS);
    }
    store.update({});
  }

  /** Waits for each plane, so that a slow store slows the film and skips nothing. @param {number} axis */
  #advance(axis) {
    const phase = this.view()?.status.phase;
    if (phase === "failed") this.#togglePlay(axis);
    if (phase === "ready")
      this.#go(axis, ((this.#layout?.index[axis] ?? 0) + 1) % this.axes[axis].length);
  }
}
