// What a node's metadata says.

import { facts, h, section } from "../ui/dom.js";
import * as format from "../ui/format.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { ArrayNode, GroupNode } from "../data/types.js" */

/** How many entries of a mapping or list are made at a time. */
const BATCH = 100;

/** With those inside a shard. @param {ArrayNode["codecs"]} codecs @returns {string} */
const codecChain = (codecs) =>
  codecs
    .map(({ name, configuration }) =>
      Array.isArray(configuration?.codecs) ? `${name} (${codecChain(configuration.codecs)})` : name,
    )
    .join(" → ");

/** @param {OpenArray} array */
export function arrayDetails({ node, axes, levels }) {
  const grid = axes.map((axis) => axis.grid?.describe() ?? 0).join(" × ");
  const inner = node.subchunk_shapes.map(format.shape).join(", then ");
  const isUneven = grid.includes("–");
  return section(
    "Array",
    facts([
      ["Shape", format.shape(node.shape)],
      ["Axes", axes.map((axis) => axis.name).join(", ")],
      ["Type", node.dtype],
      ["Stored as", node.stored_dtype !== node.dtype && node.stored_dtype],
      ["Format", node.sparse ? `${node.format}, sparse` : node.format],
      [inner ? "Shards" : "Chunks", grid && (isUneven ? `${grid}, uneven` : grid)],
      ["Chunks", inner],
      ["Codecs", codecChain(node.codecs)],
      ["Fill value", format.exact(node.fill_value, node.stored_dtype) || '""'],
      ["Coarser levels", levels.length > 1 && String(levels.length - 1)],
    ]),
  );
}

/** Nothing unless the node is the root of a collection. @param {ArrayNode | GroupNode} node */
export const collectionDetails = ({ collection }) =>
  collection &&
  section(
    "Collection",
    facts([
      ["Members", format.count(collection.members)],
      ["Joined along", collection.axis],
      ["Gaps", collection.gaps.join("\n")],
    ]),
  );

/** @param {unknown} value @returns {value is unknown[] | Map<string, unknown>} */
const isNested = (value) => Array.isArray(value) || value instanceof Map;

/** Text is in quotes, so that it is told from numbers and lists. @param {unknown} value @returns {string} */
function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  return typeof value === "string" ? `"${value.replace(/["\\]/g, "\\$&")}"` : format.exact(value);
}

/** Nested values are made when they are opened, so that huge metadata costs nothing. @param {[string | number, unknown]} entry */
function entryOf([key, value]) {
  const name = String(key);
  const isShort = Array.isArray(value) && value.length <= 12 && !value.some(isNested);
  if (!isNested(value) || isShort) return facts([[name, literal(value)]]);
  const entries = [...value.entries()];
  const size = format.counted(entries.length, "item");
  const details = h("details", {}, h("summary", {}, name, h("span", {}, size)));
  details.addEventListener("toggle", () => details.append(...entriesOf(entries)), { once: true });
  return details;
}

/** @param {[string | number, unknown][]} entries @returns {HTMLElement[]} */
function entriesOf(entries) {
  const rest = entries.slice(BATCH);
  const more = h(
    "button",
    { onclick: () => more.replaceWith(...entriesOf(rest)) },
    `${format.count(rest.length)} more`,
  );
  return [...entries.slice(0, BATCH).map(entryOf), ...(rest.length > 0 ? [more] : [])];
}

/** @param {Map<string, unknown>} values */
export function attributes(values) {
  const entries = entriesOf([...values]);
  return section("Attributes", ...(entries.length > 0 ? entries : [h("p", "hint", "None")]));
}
