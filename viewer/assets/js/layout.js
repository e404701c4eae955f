// Which view and which axes are shown: the URL's choices where they fit the array, else defaults.

import { isPlottable } from "./data/numbers.js";
import { clamp } from "./data/selection.js";

/** @import { OpenArray } from "./data/array.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} Layout
 * @property {string} view
 * @property {number} x The axis across an image or table, or -1 if there are fewer than two.
 * @property {number} y The axis down an image or table, or -1 if there is none.
 * @property {number} along The axis of a line.
 * @property {number[]} index A place on every axis.
 * @property {boolean[]} isGiven Whether the URL chose that place.
 * @property {number[]} others The axes that the view does not show.
 */

/** An axis this short is taken for channels or bounds. */
export const SHORT = 4;

/** @param {OpenArray} array */
export function viewsOf({ axes, dtype }) {
  const plots = isPlottable(dtype) ? ["image", "line"].slice(Math.max(0, 2 - axes.length)) : [];
  return [...plots, "table"];
}

/** @param {OpenArray} array @returns {[number, number]} */
function defaultPlane({ axes }) {
  const [y, x] = [/^(y|latitude)$/i, /^(x|longitude)$/i].map((pattern) =>
    axes.findIndex(({ role, name, length }) => pattern.test(role ?? name) && length > 1),
  );
  if (y >= 0 && x >= 0) return [y, x];
  for (const shortest of [SHORT, 1, -1]) {
    const long = [...axes.keys()].filter((n) => axes[n].length > shortest);
    if (long.length >= 2) return [long[long.length - 2], long[long.length - 1]];
  }
  return [axes.length - 1, -1];
}

/** @param {OpenArray} array @param {State} state @returns {Layout} */
export function layoutOf(array, state) {
  const { axes } = array;
  const all = [...axes.keys()];
  /** @param {number | undefined} wanted */
  const valid = (wanted) => all.find((n) => n === wanted);
  const views = viewsOf(array);
  const view = views.find((name) => name === state.view) ?? views[0];
  const plane = defaultPlane(array);
  const chosen = [valid(state.y) ?? plane[0], valid(state.x) ?? plane[1]];
  const [y, x] = chosen[0] === chosen[1] ? plane : chosen;
  const beyond = all.filter((n) => n !== x && n !== y);
  /** @param {number} length */
  const longerThan = (length) => beyond.find((n) => axes[n].length > length);
  const along = valid(state.along) ?? longerThan(SHORT) ?? longerThan(1) ?? Math.max(x, y);
  const index = axes.map(({ role, length }, n) => {
    // The edge of a volume or an image is often empty, while time has a natural start.
    const fromStart = length <= SHORT || role === "time" || role === "channel";
    return clamp(Math.floor(state.index?.[n] ?? (fromStart ? 0 : length / 2)), 0, length - 1);
  });
  const others = view === "line" ? all.filter((n) => n !== along) : beyond;
  const isGiven = all.map((n) => state.index?.[n] !== undefined);
  return { view, x, y, along, index, isGiven, others };
}
