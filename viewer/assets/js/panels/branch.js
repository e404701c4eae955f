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
  /** The children of an earlier listing. @type {Map<string, Branch>} */
  #kept = new Map();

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

  /** Whether its listing failed, or named something that could not be read. */
  get hasFailed() {
    return Boolean(this.failure) || this.children.some(({ child }) => child.kind === "unreadable");
  }

  /** Lists it anew. The children that could be read keep what they have loaded. */
  async reload() {
    await this.#loading;
    this.#kept = new Map(this.children.map((branch) => [branch.child.name, branch]));
    [this.#cursor, this.isStarted, this.failure] = [null, false, ""];
    await this.loadMore();
  }

  /** @param {Child} child */
  #branchOf(child) {
    const kept = this.#kept.get(child.name);
    return kept?.child.kind === child.kind
      ? Object.assign(kept, { child })
      : new Branch(child, this);
  }

  async #load() {
    try {
      const page = await (this.#cursor ? getPage(this.path, this.#cursor) : getNode(this.path));
      if (page.kind === "group") {
        const earlier = this.isStarted ? this.children : [];
        this.children = earlier.concat(page.children.map((child) => this.#branchOf(child)));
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

/** All that is loaded, the nearest to the top first. @param {Branch} root */
export function descendants(root) {
  const all = [root];
  for (const branch of all) branch.children.forEach((child) => all.push(child));
  return all;
}
