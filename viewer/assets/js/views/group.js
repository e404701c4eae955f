// The page of a group: the groups that it holds, its variables, and the extents of their axes.

import { getNode, join } from "../data/nodes.js";
import { attributes, collectionDetails } from "../panels/details.js";
import { link, store } from "../state.js";
import { button, facts, fill, h, section } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { Latest, Status, notice } from "../ui/status.js";
import { heading } from "./heading.js";

/** @import { AxisSummary, Child, GroupNode } from "../data/types.js" */
/** @import { Content } from "../ui/dom.js" */

/** How many arrays are asked for their axes. */
const MOST_DESCRIBED = 12;

/** @param {string} path @param {Child} child */
function card(path, { name, kind, error, format: storage }) {
  const properties = { href: link({ path: join(path, name) }), className: `card ${kind}` };
  const about = h("span", {}, error ?? storage);
  return h("li", {}, h("a", properties, icon(kind), h("strong", {}, name), about));
}

/** @param {string} title @param {string[]} columns @param {Content[][]} rows */
function listing(title, columns, rows) {
  if (rows.length === 0) return undefined;
  const head = h("tr", {}, ...columns.map((name) => h("th", { scope: "col" }, name)));
  const lines = rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))));
  const table = h("table", {}, h("thead", {}, head), h("tbody", {}, ...lines));
  return Object.assign(section(title, table), { className: "listing" });
}

/** @param {string} path @param {Child} child */
function variableRow(path, { name, long_name: about, units, dims, shape, stored_dtype: dtype }) {
  const title = h("a", { href: link({ path: join(path, name) }) }, name);
  const names = dims?.map((dim, n) => dim ?? `dim_${n}`).join(", ");
  return [
    h("div", {}, title, h("p", "hint", about)),
    format.symbol(units),
    h("div", {}, shape && format.shape(shape), h("p", "hint", names)),
    dtype ?? "several arrays",
  ];
}

/** The named axes of some arrays, from a few that have them all. @param {string} path @param {Child[]} arrays */
async function axesOf(path, arrays) {
  const seen = new Set();
  const widestFirst = arrays.toSorted((a, b) => (b.shape?.length ?? 0) - (a.shape?.length ?? 0));
  // An array that stores no names may have them from its place, as an image's level does.
  const chosen = widestFirst.filter(({ dims = [undefined] }) => {
    const before = seen.size;
    dims.forEach((dim) => seen.add(dim));
    return seen.size > before;
  });
  const nodes = chosen.slice(0, MOST_DESCRIBED).map(({ name }) => getNode(join(path, name)));
  const axes = (await Promise.all(nodes)).flatMap((node) =>
    node.kind === "array" ? node.axes : [],
  );
  return axes.filter(({ name }, n) => name && axes.findIndex((axis) => axis.name === name) === n);
}

/** @param {AxisSummary} axis */
const axisRow = (axis) => [
  axis.name,
  format.count(axis.length),
  axis.coordinate || !axis.error ? format.extent(axis) : h("span", "warning", axis.error),
  axis.calendar ? `${axis.calendar} calendar` : format.axisUnits(axis),
];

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

/** @param {string} path @param {GroupNode} node @param {AbortSignal} lifetime */
export function groupPage(path, node, lifetime) {
  const { children, next, listable, pyramid } = node;
  const summary = `${next ? "More than " : ""}${format.counted(children.length, "item")}`;
  const title = heading(path, node, summary);
  if (pyramid)
    title.append(button("Open the image", () => store.open(pyramid.levels[0].path), "primary"));
  const arrays = children.filter(({ kind }) => kind === "array");
  const others = children.filter(({ kind }) => kind !== "array");
  const [axes, status] = [h("div"), new Status()];
  void new Latest(status, lifetime).run(async () => {
    const rows = (await axesOf(path, arrays)).map(axisRow);
    fill(axes, listing("Axes", ["Name", "Length", "Extent", "Units"], rows));
  });
  const variables = arrays.map((child) => variableRow(path, child));
  const contents = h(
    "div",
    "contents",
    !listable && openByName(path, "This store cannot list what it holds."),
    next && openByName(path, `These are the first ${children.length}. The tree has them all.`),
    others.length > 0 && h("ul", "cards", ...others.map((child) => card(path, child))),
    listing("Variables", ["Name", "Units", "Shape", "Stored as"], variables),
    axes,
    status.element,
    listable &&
      children.length === 0 &&
      notice("This group is empty", "It holds no arrays or groups."),
  );
  return {
    main: [title, contents],
    inspector: [
      section("Group", facts([["Format", node.format]])),
      collectionDetails(node),
      attributes(node.attributes),
    ],
  };
}
