// The page of a group: what it holds.

import { finestLevel } from "../data/multiscale.js";
import { join } from "../data/nodes.js";
import { attributes } from "../panels/details.js";
import { link, store } from "../state.js";
import { button, facts, h, section } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { notice } from "../ui/status.js";
import { heading } from "./heading.js";

/** @import { Child, GroupNode } from "../data/types.js" */

/** @param {string} path @param {Child} child */
function card(path, { name, kind, shape, stored_dtype: dtype, error, format: storage }) {
  const about = error ?? (shape ? `${format.shape(shape)} · ${dtype}` : storage);
  const properties = { href: link({ path: join(path, name) }), className: `card ${kind}` };
  return h("li", {}, h("a", properties, icon(kind), h("strong", {}, name), h("span", {}, about)));
}

/** For children that are not listed here. @param {string} path @param {string} reason */
function openByName(path, reason) {
  const input = h("input", { placeholder: "Name", ariaLabel: "Name of a child", required: true });
  const form = h("form", "by-name", h("p", {}, reason), input, h("button", {}, "Open"));
  form.onsubmit = (event) => {
    event.preventDefault();
    store.open(join(path, input.value.trim()));
  };
  return form;
}

/** @param {string} path @param {GroupNode} node */
export function groupPage(path, node) {
  const { children, next, listable } = node;
  const title = heading(
    path,
    node,
    `${next ? "More than " : ""}${format.counted(children.length, "item")}`,
  );
  const level = finestLevel(node);
  if (level) title.append(button("Open the image", () => store.open(join(path, level)), "primary"));
  const contents = h(
    "div",
    "contents",
    !listable && openByName(path, "This store cannot list what it holds."),
    next && openByName(path, `These are the first ${children.length}. The tree has them all.`),
    h("ul", "cards", ...children.map((child) => card(path, child))),
    listable &&
      children.length === 0 &&
      notice("This group is empty", "It holds no arrays or groups."),
  );
  return {
    main: [title, contents],
    inspector: [section("Group", facts([["Format", node.format]])), attributes(node.attributes)],
  };
}
