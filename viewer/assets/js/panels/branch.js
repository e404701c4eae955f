// A node of the tree, whose children are loaded a page at a time.

import { getNode, getPage, join } from "../data/nodes.js";

/** @import { Child } from "../data/types.js" */

export class Branch {
  /** @type {Branch[]} */
  children = [];
  /** Why the children cannot be listed. */
  failure = "";
  path = "";
  depth = -1;
  isOpen = false;
  isStarted = false;
  /** @type {string | null} */
  #cursor = null;
  /** @type {Promise<void> | undefined} */
  #loading;

  /** @param {Child} child @param {Branch} [parent] */
  constructor(child, parent) {
    this.child = child;
    this.parent = parent;
    if (!parent) return;
    this.path = join(parent.path, child.name);
    this.depth = parent.depth + 1;
  }

  get hasMore() {
    return (
      this.child.kind === "group" && !this.failure && (!this.isStarted || this.#cursor !== null)
    );
  }

  /** Loads the next page, or joins the load under way. */
  loadMore() {
    return (this.#loading ??= this.#load().finally(() => (this.#loading = undefined)));
  }

  async #load() {
    try {
      const page = await (this.#cursor ? getPage(this.path, this.#cursor) : getNode(this.path));
      if (page.kind === "group") {
        this.children.push(...page.children.map((child) => new Branch(child, this)));
        this.#cursor = page.next;
      }
      this.isStarted = true;
    } catch (error) {
      this.failure = /** @type {Error} */ (error).message;
    }
  }
}

/** A branch, or the line that ends its children while some are missing. @typedef {{branch: Branch, isEnd?: boolean}} Row */

/** @param {Branch} parent @returns {Row[]} */
export function openRows(parent) {
  const rows = parent.children.flatMap((branch) => [
    { branch },
    ...(branch.isOpen ? openRows(branch) : []),
  ]);
  const isComplete = rows.length > 0 && !parent.hasMore && !parent.failure;
  return isComplete ? rows : [...rows, { branch: parent, isEnd: true }];
}

/** What is loaded and has `text` in its path, with the groups above it. @param {Branch} parent @param {string} text @returns {Row[]} */
export function matchingRows(parent, text) {
  return parent.children.flatMap((branch) => {
    const below = matchingRows(branch, text);
    const subject = text.includes("/") ? branch.path : branch.child.name;
    return below.length > 0 || subject.toLowerCase().includes(text) ? [{ branch }, ...below] : [];
  });
}

/** The groups that have more to load: open ones first, then the nearest to the top. @param {Branch} root */
export function unfinished(root) {
  const all = [root];
  for (const branch of all) branch.children.forEach((child) => all.push(child));
  return all.filter((branch) => branch.hasMore).sort((a, b) => Number(b.isOpen) - Number(a.isOpen));
}
