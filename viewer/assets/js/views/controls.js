// Controls that several views put in their toolbar.

import { PARTS, isComplex } from "../data/numbers.js";
import { store } from "../state.js";
import { button, h, iconButton, menu, press } from "../ui/dom.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Query } from "../data/types.js" */
/** @import { Layout } from "../layout.js" */
/** @import { Status } from "../ui/status.js" */

/**
 * One way of showing an array.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {Status} status
 * @property {Control[]} tools
 * @property {HTMLElement} [panel] What it adds to the inspector.
 * @property {(layout: Layout) => void} update
 * @property {() => Selection | undefined} selection Nothing until it is known.
 * @property {(isPlaying: boolean) => void} [setPlaying]
 */

/** @typedef {{sel: string | undefined, png?: Query}} Selection `png` is how to draw it as shown. */
/** @typedef {{element: HTMLElement, update?: (layout: Layout) => void}} Control */

/** What is plotted of a complex array. */
export const currentPart = () => store.state.part ?? Object.keys(PARTS)[0];

/** @param {OpenArray} array @param {string} label @param {(axis: number) => void} choose */
function axisMenu({ axes }, label, choose) {
  const names = axes.map((axis) => axis.name);
  return menu(label, names, (value) => choose(Number(value)), [...axes.keys()]);
}

/** @param {OpenArray} array @param {string[]} labels Of the axis down, then across. @returns {Control} */
export function planeMenus(array, labels) {
  let [y, x] = [0, 0];
  /** @param {number} down @param {number} across */
  const choose = (down, across) =>
    store.update({
      y: down,
      x: across,
      box: undefined,
      cell: undefined,
      along: undefined,
      span: undefined,
    });
  const down = axisMenu(array, labels[0], (axis) => choose(axis, axis === x ? y : x));
  const across = axisMenu(array, labels[1], (axis) => choose(axis === y ? x : y, axis));
  const element = h(
    "div",
    { className: "tool", hidden: array.axes.length < 2 },
    h("label", {}, labels[0], down),
    iconButton("swap", "Swap the axes", () => choose(x, y)),
    h("label", {}, labels[1], across),
  );
  return {
    element,
    update(layout) {
      ({ y, x } = layout);
      [down.value, across.value] = [String(y), String(x)];
    },
  };
}

/** @param {OpenArray} array @param {string} label @returns {Control} */
export function alongMenu(array, label) {
  const select = axisMenu(array, label, (along) => store.update({ along, span: undefined }));
  return {
    element: h("label", { hidden: array.axes.length < 2 }, label, select),
    update: ({ along }) => (select.value = String(along)),
  };
}

/** @param {OpenArray} array @returns {Control} */
export function partMenu(array) {
  const select = menu("Part", Object.keys(PARTS), (part) =>
    store.update({ part, vmin: undefined, vmax: undefined }),
  );
  select.hidden = !isComplex(array.dtype);
  return { element: select, update: () => (select.value = currentPart()) };
}

/** @typedef {"chunks" | "log" | "flip" | "stretch" | "blend" | "series" | "stored"} Flag */

/** @param {Flag} name @param {boolean} [byDefault] */
export function toggleFlag(name, byDefault = false) {
  const isOn = !(store.state[name] ?? byDefault);
  store.update({ [name]: isOn === byDefault ? undefined : isOn });
}

/** @param {Flag} name @param {string} label @param {string} title @param {() => boolean} [byDefault] @returns {Control} */
export function flagToggle(name, label, title, byDefault = () => false) {
  const element = button(label, () => toggleFlag(name, byDefault()));
  element.title = title;
  return { element, update: () => press(element, store.state[name] ?? byDefault()) };
}

export const chunksToggle = () => flagToggle("chunks", "Chunks", "Show where chunks begin (C)");
export const logToggle = () => flagToggle("log", "Log", "Logarithmic scale (L)");

/** @param {Record<"zoomIn" | "zoomOut" | "fit", () => void>} actions @returns {Control} */
export const zoomButtons = ({ zoomIn, zoomOut, fit }) => ({
  element: h(
    "div",
    "tool",
    iconButton("minus", "Zoom out", zoomOut),
    iconButton("plus", "Zoom in", zoomIn),
    iconButton("fit", "Show everything", fit),
  ),
});
