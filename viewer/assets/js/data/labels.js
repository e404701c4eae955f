// The labels of an axis. The server's CSV has them decoded: dates in any calendar, gene names.

import { request, url } from "./api.js";
import { QUICK, getPlan, weight } from "./cost.js";
import { getGroup, getNode, join, parentOf } from "./nodes.js";
import { isPlottable } from "./numbers.js";
import { clamp, select } from "./selection.js";

/** @import { ArrayNode } from "./types.js" */

/** A longer axis is labelled by index. */
const MOST_LABELS = 500_000;

/**
 * @typedef {object} Labels
 * @property {(index: number) => string} text
 * @property {Ruler} [ruler] Present if the labels are numbers in order.
 * @property {string} [units]
 * @property {boolean} [upward] Whether later elements belong higher in a picture.
 */

/**
 * Between a label and its place on the axis, where the first element's middle is 0.
 * @typedef {object} Ruler
 * @property {(place: number) => number} value
 * @property {(value: number) => number} place
 */

/** @param {number} start @param {number} step @param {string} [units] @returns {Labels} */
export function evenLabels(start, step, units) {
  /** @type {Ruler} */
  const ruler = { value: (place) => start + place * step, place: (at) => (at - start) / step };
  return { text: (index) => String(Number(ruler.value(index).toPrecision(15))), ruler, units };
}

/** @param {number[]} values @returns {Ruler | undefined} */
function rulerOf(values) {
  const sign = Math.sign(values[1] - values[0]);
  if (!sign || !values.every((value, n) => n === 0 || (value - values[n - 1]) * sign > 0)) return;
  /** @param {number} n */
  const segment = (n) => clamp(Math.floor(n), 0, values.length - 2);
  return {
    value(place) {
      const n = segment(place);
      return values[n] + (place - n) * (values[n + 1] - values[n]);
    },
    place(value) {
      const n = segment(values.findLastIndex((label) => (value - label) * sign >= 0));
      return n + (value - values[n]) / (values[n + 1] - values[n]);
    },
  };
}

/** The first cell of each row below the header. @param {string} csv */
function firstColumn(csv) {
  const rows = csv.matchAll(/(?:"((?:[^"]|"")*)"|([^,\r\n]*))(?:"[^"]*"|[^"\n])*\n/g);
  return Array.from(rows, ([, quoted, plain]) => plain ?? quoted.replaceAll('""', '"')).slice(1);
}

/** Drops what every label ends with and none needs: a time of day of zero, or `.0`. @param {string[]} texts */
function shorten(texts) {
  for (const ending of [/(?<=-\d\d)T00(:00)*(\.0+)?$/, /(?<=T\d\d:\d\d):00(\.0+)?$/, /\.0$/]) {
    if (texts.every((text) => ending.test(text))) return texts.map((t) => t.replace(ending, ""));
  }
  return texts;
}

/** @param {string} path */
const tryNode = (path) =>
  getNode(path).then(
    (node) => ({ path, node }),
    () => undefined,
  );

/**
 * The nearest node named after an axis, in the array's group or above it. Of a table, its index.
 * @param {string} path @param {string} name
 */
async function findNamesake(path, name) {
  for (let above = parentOf(path); above; above = parentOf(above)) {
    const group = await getGroup(above);
    const mayHold = group?.next || !group?.listable || group.children.some((c) => c.name === name);
    const found = mayHold ? await tryNode(join(above, name)) : undefined;
    const index = found?.node.attributes._index;
    if (found) return typeof index === "string" ? tryNode(join(found.path, index)) : found;
  }
  return undefined;
}

/**
 * Reads from the axis's coordinate if it is a plain one, and else along the array itself.
 * @param {string} path @param {ArrayNode} node @param {number} axis @param {AbortSignal} signal
 * @returns {Promise<Labels | undefined>}
 */
export async function readLabels(path, node, axis, signal) {
  const [name, length] = [node.dims[axis], node.shape[axis]];
  if (!name || length > MOST_LABELS || node.shape.includes(0)) return;
  const found = await findNamesake(path, name);
  if (!found) return;
  const isPlain =
    found.node.kind === "array" && `${found.node.dims} ${found.node.shape}` === `${name} ${length}`;
  const coordinate = isPlain ? found : undefined;
  const corner = node.shape.map(() => 0);
  const source = coordinate?.path ?? path;
  const query = coordinate ? {} : { sel: select(corner, { [axis]: ":" }) };
  if (weight(await getPlan(source, query, signal)) > QUICK) return;
  const csv = await request(url("slice", source, { ...query, format: "csv" }), { signal });
  const texts = shorten(firstColumn(await csv.text()));
  const areIndices = !coordinate && texts.every((text, n) => text === String(n));
  if (texts.length !== length || areIndices) return;
  const isText = found.node.kind !== "array" || !isPlottable(found.node.dtype);
  const ruler = isText ? undefined : rulerOf(texts.map(Number));
  const { units, positive } = found.node.attributes;
  return {
    text: (index) => texts[index],
    ruler,
    units: typeof units === "string" && !units.includes(" since ") ? units : undefined,
    upward: ruler && ruler.value(1) > ruler.value(0) !== (positive === "down"),
  };
}
