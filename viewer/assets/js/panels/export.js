// Ways to take the selection away: as a file, or as code.

import { url } from "../data/api.js";
import { button, fill, h, menu, section } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { download } from "./download.js";
import { SNIPPETS, fileName, formatsOf, queryFor } from "./snippets.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Selection } from "../views/controls.js" */

export class ExportPanel {
  #formats = h("select");
  #message = h("p", { className: "hint", role: "status" });
  #snippet = h("pre", { hidden: true, tabIndex: 0 });
  /** @type {string | undefined} */
  #sel;

  /** @param {OpenArray} array @param {() => Selection | undefined} selection */
  constructor(array, selection) {
    this.array = array;
    this.selection = selection;
    const copies = Object.keys(SNIPPETS).map((name) => {
      const copy = button(name, () => this.#copy(name));
      return Object.assign(copy, { title: `Copy as ${name}` });
    });
    const save = button("Download", () => this.#download(), "primary");
    this.element = section(
      "Take it away",
      h("div", "row", this.#formats, save),
      h("div", "row copies", ...copies),
      this.#message,
      this.#snippet,
    );
  }

  /** @param {Selection} selection */
  update({ sel, png }) {
    const formats = formatsOf(this.array, png !== undefined);
    if (formats.length !== this.#formats.length) {
      const select = menu("Format", formats, () => (this.#snippet.hidden = true));
      if (formats.includes(this.#formats.value)) select.value = this.#formats.value;
      this.#formats.replaceWith(select);
      this.#formats = select;
    }
    if (sel === this.#sel) return;
    this.#sel = sel;
    this.#snippet.hidden = true;
    if (this.#message.ariaBusy !== "true") this.#say("");
  }

  /** @param {string} text @param {"hint" | "warning"} [className] */
  #say(text, className = "hint", isBusy = false) {
    Object.assign(fill(this.#message, text), { className, ariaBusy: String(isBusy) });
  }

  async #download() {
    const [{ array }, selection, name] = [this, this.selection(), this.#formats.value];
    if (!selection) return;
    this.#say("Downloading…", "hint", true);
    try {
      await download(array.path, queryFor(array, selection, name), fileName(array.path, name));
      this.#say("");
    } catch (error) {
      this.#say(`The download failed: ${format.reason(error)}`, "warning");
    }
  }

  /** @param {string} name */
  async #copy(name) {
    const [{ array }, selection] = [this, this.selection()];
    if (!selection) return;
    /** @param {string} wanted */
    const address = (wanted) => url("slice", array.path, queryFor(array, selection, wanted));
    const text = SNIPPETS[name](array, address, this.#formats.value);
    fill(this.#snippet, text).hidden = false;
    try {
      await navigator.clipboard.writeText(text);
      this.#say("Copied to the clipboard.");
    } catch {
      // Only pages from HTTPS or localhost have a clipboard.
      getSelection()?.selectAllChildren(this.#snippet);
      this.#say("Press Ctrl+C or ⌘C to copy.");
    }
  }
}
