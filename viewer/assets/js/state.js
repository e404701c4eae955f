// What is being looked at. All of it lives in the URL's fragment: `#/source/array?name=value`.

import { encodePath, encodeQuery } from "./data/api.js";
import { PARTS } from "./data/numbers.js";
import { COLOUR_MAPS } from "./plot/colour-maps.js";

/** @param {string} text */
const number = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : undefined);
/** @param {string} text */
const flag = (text) => text === "true";
/** @param {string[]} names */
const oneOf = (names) => (/** @type {string} */ text) => names.find((name) => name === text);
/** @param {number} count */
const numbers = (count) => (/** @type {string} */ text) => {
  const values = text.split(",").map(Number);
  return values.every(Number.isFinite) && values.length === count ? values : undefined;
};

/** An axis may be left empty. @param {string} text */
const places = (text) => text.split(",").map(number);

/** How each parameter is read. One that is absent or malformed takes its default. */
const PARAMETERS = {
  view: oneOf(["image", "line", "table"]),
  x: number,
  y: number,
  along: number,
  index: places,
  sel: (/** @type {string} */ text) => text || undefined,
  series: flag,
  box: numbers(4),
  span: numbers(2),
  cell: numbers(2),
  cmap: oneOf(COLOUR_MAPS),
  vmin: number,
  vmax: number,
  log: flag,
  part: oneOf(Object.keys(PARTS)),
  chunks: flag,
  stretch: flag,
  flip: flag,
  blend: flag,
  stored: flag,
};

/** @typedef {{[Name in keyof typeof PARAMETERS]?: ReturnType<(typeof PARAMETERS)[Name]>}} Settings */
/** @typedef {Settings & {path: string}} State */

/** What changes many times a second in a drag, or during play. */
const FLEETING = ["index", "box", "span", "cell", "vmin", "vmax"];
/** Browsers limit how often the history may be rewritten, so those are written this often. */
const WRITE_EVERY_MS = 350;
/** A change to any of these ends a typed `sel`. */
const MOVING = ["view", "x", "y", "along", "index", "box", "span"];

/** @param {string} path */
function decodePath(path) {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** @returns {State} */
function read() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const given = new URLSearchParams(query.join("?"));
  const settings = Object.entries(PARAMETERS).map(([name, parse]) => {
    const text = given.get(name);
    return [name, text === null ? undefined : parse(text)];
  });
  return { ...Object.fromEntries(settings), path: decodePath(path).replace(/^\/+|\/+$/g, "") };
}

/** @param {State} state */
export function link({ path, ...settings }) {
  const texts = Object.entries(settings).map(([name, value]) => [name, value?.toString()]);
  return `#/${encodePath(path)}${encodeQuery(Object.fromEntries(texts))}`;
}

/** Raises `change`. */
class Store extends EventTarget {
  state = read();
  #timer = 0;
  #writtenAt = -Infinity;

  constructor() {
    super();
    addEventListener("popstate", () => {
      clearTimeout(this.#timer);
      this.#set(read());
    });
  }

  /** Changes the current entry of the history. @param {Partial<State>} changes */
  update(changes) {
    const names = Object.keys(changes);
    const ended = names.some((name) => MOVING.includes(name)) ? { sel: undefined } : {};
    this.#set({ ...this.state, ...ended, ...changes });
    if (names.length === 0) return;
    const wait = this.#writtenAt + WRITE_EVERY_MS - performance.now();
    clearTimeout(this.#timer);
    if (wait <= 0 || names.some((name) => !FLEETING.includes(name))) this.#write();
    else this.#timer = setTimeout(() => this.#write(), wait);
  }

  /** Opens a node as a new entry of the history. @param {string} path */
  open(path) {
    if (path === this.state.path) return;
    clearTimeout(this.#timer);
    this.#write();
    history.pushState(null, "", link({ path }));
    this.#set({ path });
  }

  #write() {
    this.#writtenAt = performance.now();
    history.replaceState(null, "", link(this.state));
  }

  /** @param {State} state */
  #set(state) {
    this.state = state;
    this.dispatchEvent(new Event("change"));
  }
}

export const store = new Store();
