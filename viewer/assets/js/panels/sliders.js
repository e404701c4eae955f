// A field to type a place in for every axis, and a slider with play for each that is not shown.

import { clamp } from "../data/selection.js";
import { goTo, indexWith } from "../place.js";
import { store } from "../state.js";
import { fill, h, iconButton } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { onKeys } from "../ui/keys.js";
import { Finder } from "./finder.js";

/** @import { Axis, OpenArray } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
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

/** @param {Axis} axis @param {Finder} finder @param {(at: number) => void} go @param {() => void} togglePlay */
function slider(axis, finder, go, togglePlay) {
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
  const [play, marks] = [iconButton("play", "", togglePlay), notches(axis)];
  const label = h("span", "label", axis.coordinate && finder.element, format.axisUnits(axis));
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
    track.ariaValueText = format.label(axis, at);
    finder.show(at);
    marks.hidden = !store.state.chunks;
    const title = `${isPlaying ? "Pause" : "Play"} ${axis.name}`;
    if (play.title !== title) fill(play, icon(isPlaying ? "pause" : "play"));
    play.title = play.ariaLabel = title;
  }
  return { element, show };
}

/** For an axis that the view shows. @param {Axis} axis @param {Finder} finder */
const field = (axis, finder) =>
  h("label", {}, h("strong", {}, axis.name), finder.element, format.axisUnits(axis));

export class Sliders {
  element = h("div", "sliders");
  #problem = h("p", { className: "warning", role: "alert" });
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
    /** @param {number} n */
    const finder = (n) =>
      new Finder(array, n, lifetime, {
        go: (span) => this.#find(array, n, span),
        report: (problem) => fill(this.#problem, problem),
      });
    this.finders = array.axes.map((_, n) => finder(n));
    this.fields = array.axes.map((axis, n) => field(axis, this.finders[n]));
    this.sliders = array.axes.map((axis, n) =>
      slider(
        axis,
        finder(n),
        (at) => this.#go(n, at),
        () => this.#togglePlay(n),
      ),
    );
    const places = h("div", "places", h("span", "hint", "Go to"), ...this.fields);
    fill(this.element, ...this.sliders.map(({ element }) => element), places, this.#problem);
    this.element.hidden = array.axes.length === 0;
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
    this.fields.forEach((element, n) => {
      element.hidden = layout.others.includes(n);
      this.finders[n].show(layout.isGiven[n] ? layout.index[n] : undefined);
    });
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
    store.update({ index: indexWith({ [axis]: clamp(at, 0, this.axes[axis].length - 1) }) });
  }

  /** @param {OpenArray} array @param {number} axis @param {Span} span */
  #find(array, axis, span) {
    const layout = this.#layout;
    if (!layout) return;
    if (layout.others.includes(axis)) return this.#go(axis, span[0]);
    const targets = array.axes.map((_, n) => (n === axis ? span : undefined));
    // In a matrix, the series of a column runs down it.
    const isMatrix = layout.view === "image" && array.axes.length === 2 && span[1] - span[0] === 1;
    const series = isMatrix ? { series: true, along: 1 - axis, span: undefined } : {};
    store.update({ ...series, ...goTo(array, layout, targets) });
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
