// The name of a node, with a line about it.

import { nameOf } from "../data/nodes.js";
import { h } from "../ui/dom.js";

/** @param {string} path @param {{attributes: Map<string, unknown>}} node @param {string} summary */
export function heading(path, { attributes }, summary) {
  const about = ["long_name", "title", "description"]
    .map((name) => attributes.get(name))
    .find((value) => typeof value === "string");
  const title = h("h1", {}, nameOf(path) || "Sources");
  return h(
    "header",
    "heading",
    h("div", {}, title, h("p", {}, [about, summary].filter(Boolean).join(" · "))),
  );
}
