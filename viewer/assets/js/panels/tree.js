// The sources, groups and arrays. Only the rows in view exist, and groups load as they are reached.

import { forgetNodes } from "../data/nodes.js";
import { clamp } from "../data/selection.js";
import { store } from "../state.js";
import { fill, h } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { onKeys } from "../ui/keys.js";
import { retryAll } from "../ui/status.js";
import { Branch, descendants, matchingRows, openRows } from "./branch.js";
import { Search } from "./search.js";

/** @import { Row } from "./branch.js" */

const ROW_HEIGHT = 28;
/** How many listings the way to a node may ask for. */
const MOST_LISTINGS = 48;

export class Tree {
  filter = h("input", {
    type: "search",
    placeholder: "Filter by name",
    ariaLabel: "Filter by name",
  });
  #root = new Branch({ name: "", kind: "group" });
  #items = h("div", "items");
  #list = h(
    "div",
    { className: "tree", role: "tree", tabIndex: 0, ariaLabel: "Sources" },
    this.#items,
  );
  #search = new Search(this.#root, () => this.#refresh());
  /** @type {Row[]} */
  #rows = [];
  /** Where the keys are. @type {Branch | undefined} */
  #cursor;

  /** @param {HTMLElement} container */
  constructor(container) {
    fill(container, this.filter, this.#list, this.#search.element);
    addEventListener("retry", () => this.#recover());
    this.#list.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(this.#list);
    this.filter.oninput = () => {
      this.#list.scrollTop = 0;
      if (this.#text) void this.#search.start();
      else this.#search.stop();
      this.#refresh();
    };
    const enter = () => {
      this.#list.focus();
      this.#moveTo(
        this.#rows.find(({ branch }) => branch.child.name.toLowerCase().includes(this.#text))
          ?.branch,
      );
    };
    onKeys(this.filter, { ArrowDown: enter, Enter: enter });
    onKeys(this.#list, {
      ArrowDown: () => this.#step(1),
      ArrowUp: () => this.#step(-1),
      PageDown: () => this.#step(20),
      PageUp: () => this.#step(-20),
      End: () => this.#step(Infinity),
      Home: () => this.#step(-Infinity),
      ArrowRight: () => (this.#cursor?.isOpen ? this.#step(1) : this.#setOpen(this.#cursor, true)),
      ArrowLeft: () =>
        this.#cursor?.isOpen
          ? this.#setOpen(this.#cursor, false)
          : this.#moveTo(this.#cursor?.parent),
      Enter: () => this.#cursor && this.#choose(this.#cursor),
    });
    this.#refresh();
  }

  get #text() {
    return this.filter.value.trim().toLowerCase();
  }

  /** Opens the groups down to a node, and scrolls to it. @param {string} path */
  async reveal(path) {
    let [branch, listings] = [this.#root, 0];
    for (const name of path.split("/")) {
      const parent = branch;
      const find = () => parent.children.find(({ child }) => child.name === name);
      // The page may well open what could not be listed a moment ago.
      if (parent.failure || find()?.child.kind === "unreadable") {
        forgetNodes();
        await parent.reload();
      }
      while (!find() && parent.hasMore && listings++ < MOST_LISTINGS) await parent.loadMore();
      if (store.state.path !== path) return;
      const found = find();
      if (!found) break;
      branch = found;
      branch.isOpen = branch.child.kind === "group";
    }
    this.#refresh();
    this.#moveTo(branch);
  }

  /** Lists again the groups in which something failed. */
  async #recover() {
    const failed = descendants(this.#root).filter((branch) => branch.hasFailed);
    if (failed.length === 0) return;
    await Promise.all(failed.map((branch) => branch.reload()));
    if (this.#text) void this.#search.start();
    await this.reveal(store.state.path);
  }

  /** @param {Branch | undefined} branch @param {boolean} isOpen */
  #setOpen(branch, isOpen) {
    if (branch?.child.kind !== "group") return;
    Object.assign(branch, { isOpen, failure: "" });
    this.#refresh();
  }

  /** @param {Branch} branch */
  #choose(branch) {
    this.#cursor = branch;
    this.#setOpen(branch, branch.path !== store.state.path || !branch.isOpen);
    store.open(branch.path);
  }

  /** @param {number} by */
  #step(by) {
    const branches = this.#rows.flatMap(({ branch, isEnd }) => (isEnd ? [] : branch));
    const at = branches.findIndex((branch) => branch === this.#cursor);
    this.#moveTo(branches[clamp(at + by, 0, branches.length - 1)]);
  }

  /** @param {Branch | undefined} branch */
  #moveTo(branch) {
    const top = ROW_HEIGHT * this.#rows.findIndex((row) => row.branch === branch && !row.isEnd);
    if (top < 0) return;
    this.#cursor = branch;
    const { scrollTop, clientHeight } = this.#list;
    if (clientHeight) this.#list.scrollTop = clamp(scrollTop, top + ROW_HEIGHT - clientHeight, top);
    this.#draw();
  }

  #refresh() {
    const text = this.#text;
    this.#rows = text ? matchingRows(this.#root, text) : openRows(this.#root);
    this.#items.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#search.describe(text ? this.#rows.length : undefined);
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.#list.scrollTop / ROW_HEIGHT) - 5);
    const rows = this.#rows.slice(
      first,
      first + Math.ceil(this.#list.clientHeight / ROW_HEIGHT) + 10,
    );
    const elements = rows.map(({ branch, isEnd }, n) => {
      const element = isEnd ? this.#end(branch) : this.#item(branch);
      element.style.top = `${(first + n) * ROW_HEIGHT}px`;
      element.style.setProperty("--depth", String(branch.depth + Number(Boolean(isEnd))));
      return element;
    });
    fill(this.#items, ...elements);
    this.#list.setAttribute("aria-activedescendant", "tree-cursor");
  }

  /** Coming into view is what loads the next page. @param {Branch} branch */
  #end(branch) {
    const { hasMore, failure } = branch;
    if (hasMore) void branch.loadMore().then(() => this.#refresh());
    const text = failure || (hasMore ? "Loading…" : "Nothing listed");
    const className = `item end ${failure && "unreadable"}`;
    const title = failure && `${failure}\nClick to try again.`;
    return h(
      "div",
      { className, title, ariaBusy: String(hasMore), onmousedown: failure ? retryAll : null },
      h("span", "about", text),
    );
  }

  /** @param {Branch} branch */
  #item(branch) {
    const { name, kind, shape, error } = branch.child;
    // The key that a reason begins with would fill the row.
    const about =
      error?.replace(/^\S+: /, "") ?? (shape && format.shape(shape).replaceAll(" ", "\u200a"));
    const twisty = h("span", "twisty", kind === "group" && icon("chevron"));
    const isExpanded = this.#text ? branch.children.length > 0 : branch.isOpen;
    const properties = {
      id: branch === this.#cursor ? "tree-cursor" : "",
      className: `item ${kind}`,
      role: "treeitem",
      title: error ? `${name}: ${error}` : name,
      ariaLabel: name,
      ariaLevel: String(branch.depth + 1),
      ariaSelected: String(branch.path === store.state.path),
      ariaExpanded: kind === "group" ? String(isExpanded) : null,
    };
    const item = h(
      "div",
      properties,
      twisty,
      icon(kind),
      h("span", "name", name),
      h("span", "about", about),
    );
    // Not on a click, which is lost if the rows are drawn again while the button is down.
    item.onmousedown = ({ target, button: pressed }) => {
      if (pressed !== 0) return;
      if (kind === "group" && twisty.contains(/** @type {Node} */ (target)))
        this.#setOpen(branch, !branch.isOpen);
      else this.#choose(branch);
    };
    return item;
  }
}
