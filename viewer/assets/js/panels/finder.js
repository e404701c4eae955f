// A field in which to type a place on one axis, with the server's suggestions.

import { hasDates, locate, searchLabels, shortDates } from "../data/labels.js";
import { fill, h } from "../ui/dom.js";
import * as format from "../ui/format.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */

/** How long typing must rest before labels are suggested. */
const REST_MS = 120;

/** Makes the ids of the lists unique. */
let made = 0;

export class Finder {
  #list = h("datalist", { id: `suggestions-${made++}` });
  #input = h("input", { autocomplete: "off", spellcheck: false, enterKeyHint: "go" });
  element = h("span", "finder", this.#input, this.#list);
  #controller = new AbortController();
  /** The label of the current place. */
  #text = "";
  #isEdited = false;

  /**
   * @param {OpenArray} array @param {number} n The axis. @param {AbortSignal} lifetime
   * @param {{go: (span: Span) => void, report: (problem: string) => void}} on
   */
  constructor(array, n, lifetime, on) {
    this.array = array;
    this.n = n;
    this.on = on;
    const [input, axis] = [this.#input, array.axes[n]];
    input.setAttribute("list", this.#list.id);
    input.ariaLabel = `Go to ${axis.name}`;
    input.title = axis.coordinate
      ? `A label, a range such as a..b, or an index such as [0]\n${format.extent(axis)}`
      : "An index, or a range such as 0:10";
    input.placeholder = axis.coordinate ? format.extent(axis) : `0 to ${axis.length - 1}`;
    input.onfocus = () => input.select();
    input.oninput = (event) => {
      this.#isEdited = true;
      // Choosing a suggestion replaces the text at once.
      const kind = event instanceof InputEvent && event.inputType;
      const isTyped = kind && kind !== "insertReplacementText";
      void this.#run((signal) => (isTyped ? this.#suggest(signal) : this.#go(signal)));
    };
    input.onkeydown = ({ key }) => {
      if (key === "Enter") void this.#run((signal) => this.#go(signal));
      if (key === "Escape") input.blur();
    };
    input.onblur = () => {
      on.report("");
      this.#restore();
    };
    lifetime.addEventListener("abort", () => this.#controller.abort());
  }

  /** @param {number | undefined} index The current place, if there is one. */
  show(index) {
    const axis = this.array.axes[this.n];
    this.#text = index === undefined ? "" : (axis.labels?.text(index) ?? `[${index}]`);
    if (!this.#isEdited) this.#restore();
  }

  #restore() {
    this.#isEdited = false;
    if (this.#input.value !== this.#text) this.#input.value = this.#text;
  }

  /** @param {(signal: AbortSignal) => Promise<void>} work */
  async #run(work) {
    this.#controller.abort();
    const { signal } = (this.#controller = new AbortController());
    this.on.report("");
    this.element.ariaBusy = "true";
    await work(signal).catch((error) => signal.aborted || this.on.report(format.reason(error)));
    if (!signal.aborted) this.element.ariaBusy = "false";
  }

  /** @param {AbortSignal} signal */
  async #suggest(signal) {
    const [text, axis] = [this.#input.value.trim(), this.array.axes[this.n]];
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
    // Going to a label reports what is wrong, so suggestions may fail quietly.
    const search = () => searchLabels(this.array.path, this.n, text, signal).catch(() => []);
    const matches = text && !signal.aborted ? await search() : [];
    const labels = matches.map((match) => match.label);
    const options = (hasDates(axis) ? shortDates(labels) : labels).map((value, n) => {
      const { name, index } = matches[n];
      return h("option", { value, label: `${value} · ${name} [${index}]` });
    });
    if (!signal.aborted) fill(this.#list, ...options);
  }

  /** @param {AbortSignal} signal */
  async #go(signal) {
    const [{ path, axes }, text] = [this.array, this.#input.value.trim()];
    if (!text) return;
    const span = await locate(path, this.n, axes[this.n], text, signal);
    if (span[0] === span[1]) throw new Error(`${axes[this.n].name} has nothing in ${text}.`);
    this.#isEdited = false;
    fill(this.#list);
    this.on.go(span);
  }
}
