// Loads the whole tree for the filter to look through, until that is done or stopped.

import { button, fill, h } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { retryAll } from "../ui/status.js";
import { descendants } from "./branch.js";

/** @import { Branch } from "./branch.js" */

const LISTINGS_AT_ONCE = 4;
/** How often what has been found is shown. */
const SHOW_EVERY_MS = 200;

/** @param {Branch} root */
const unfinished = (root) => descendants(root).filter((branch) => branch.hasMore);

export class Search {
  #text = h("p");
  #toggle = button("", () => (this.#run ? this.stop() : this.start()));
  #retry = button("Search them again", retryAll);
  element = h(
    "div",
    { className: "tree-footer", role: "status" },
    this.#text,
    this.#toggle,
    this.#retry,
  );
  /** The search under way. @type {AbortController | undefined} */
  #run;

  /** @param {Branch} root @param {() => void} changed */
  constructor(root, changed) {
    this.root = root;
    this.changed = changed;
  }

  async start() {
    if (this.#run) return;
    const { signal } = (this.#run = new AbortController());
    const timer = setInterval(this.changed, SHOW_EVERY_MS);
    this.changed();
    // A level at a time, so that the names near the top come first.
    for (let level; !signal.aborted && (level = unfinished(this.root)).length > 0;) {
      const queue = level.values();
      const work = async () => {
        for (const branch of queue) if (!signal.aborted && branch.hasMore) await branch.loadMore();
      };
      await Promise.all(Array.from({ length: LISTINGS_AT_ONCE }, work));
    }
    clearInterval(timer);
    if (!signal.aborted) this.stop();
  }

  stop() {
    this.#run?.abort();
    this.#run = undefined;
    this.changed();
  }

  /** Says "No name matches" only of a tree that was searched whole. @param {number | undefined} found Nothing if there is no filter. */
  describe(found) {
    const all = found === undefined ? [] : descendants(this.root);
    const left = all.filter((branch) => branch.hasMore).length;
    const failed = all.filter(
      ({ failure, child }) => failure || child.kind === "unreadable",
    ).length;
    const sentences = [
      left > 0 &&
        `${this.#run ? "Searching" : "Stopped"}, with ${format.counted(left, "group")} to go.`,
      left === 0 && found === 0 && "No name matches.",
      failed > 0 && `${format.counted(failed, "item")} could not be read.`,
    ].filter(Boolean);
    fill(this.#text, sentences.join(" "));
    const action = this.#run ? "Stop" : "Go on";
    if (this.#toggle.textContent !== action) this.#toggle.textContent = action;
    [this.#toggle.hidden, this.#retry.hidden] = [left === 0, left > 0 || failed === 0];
    this.element.hidden = sentences.length === 0;
    this.element.ariaBusy = String(this.#run !== undefined);
  }
}
