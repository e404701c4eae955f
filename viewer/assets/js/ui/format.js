// Numbers and values as text.

import { hasDates, shortDates } from "../data/labels.js";

/** @import { Axis } from "../data/array.js" */
/** @import { AxisSummary, Plan } from "../data/types.js" */

/** @param {number} value */
export const count = (value) => value.toLocaleString("en-US");

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number[]} lengths */
export const shape = (lengths) => lengths.map(count).join(" × ") || "scalar";

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  const scaled = value / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${units[power]}`;
}

/** @param {Plan} plan */
export const cost = (plan) =>
  `${bytes(plan.bytes_to_decode)} in ${counted(plan.chunk_count, "chunk")}`;

/** @param {number} value @param {number} [digits] */
export function rounded(value, digits = 5) {
  const short = Number(value.toPrecision(digits));
  const size = Math.abs(short);
  const isFar = size >= 1e7 || (size > 0 && size < 1e-4);
  const [plain, scientific] = [String(short), short.toExponential()];
  return isFar && scientific.length < plain.length ? scientific : plain;
}

/** With `digits` more than tell it from a value that is `spread` away. @param {number} value @param {number} spread @param {number} digits */
export function within(value, spread, digits) {
  const shared = Math.ceil(Math.log10(Math.abs(value / spread))) || 0;
  return rounded(value, Math.min(15, digits + Math.max(0, shared)));
}

/** A widened `float32` in the digits that a slice gives it. @param {unknown} value */
export function single(value) {
  if (typeof value !== "number" || value === 0) return value;
  const shorter = Array.from({ length: 9 }, (_, n) => Number(value.toPrecision(n + 1)));
  return shorter.find((short) => Math.fround(short) === value) ?? value;
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

/** With a sign for each line break. @param {string} text */
export const oneLine = (text) => text.replace(/\r\n|[\n\r\v\f\u0085\u2028\u2029]/g, "↵");

/** A value from the API's JSON, with every digit. @param {unknown} value @param {string} [dtype] @returns {string} */
export function exact(value, dtype = "") {
  if (Array.isArray(value) && dtype.startsWith("complex")) {
    const [re, im] = value.map((part) => exact(part));
    return `${re}${im.startsWith("-") ? "" : "+"}${im}j`;
  }
  if (Array.isArray(value)) return `[${value.map((item) => exact(item)).join(", ")}]`;
  if (value instanceof Map) {
    const fields = Array.from(value, ([name, field]) => `${name}: ${exact(field)}`);
    return `{${fields.join(", ")}}`;
  }
  return Object.is(value, -0) ? "-0" : String(value);
}

/** @type {Record<string, string>} */
const SYMBOLS = { micrometer: "µm", nanometer: "nm", millimeter: "mm", second: "s" };

/** @param {string | undefined} units */
export function symbol(units = "") {
  if (Object.hasOwn(SYMBOLS, units)) return SYMBOLS[units];
  const compass = /^degrees?_?([NE])(orth|ast)?$/i.exec(units);
  return compass ? `°${compass[1].toUpperCase()}` : units.replace(/^deg(ree)?s?_?([CF])$/, "°$2");
}

/** The units that follow an axis's labels. Dates have none. @param {AxisSummary} axis */
export const axisUnits = (axis) => (hasDates(axis) ? "" : symbol(axis.units));

/** The label of an element, with its units. @param {Axis} axis @param {number} index */
export const label = (axis, index) =>
  axis.labels ? [axis.labels.text(index), axisUnits(axis)].filter(Boolean).join(" ") : "";

/** From an axis's first label to its last. @param {AxisSummary} axis */
export function extent(axis) {
  const { first, last } = axis.coordinate ?? {};
  if (first === undefined) return "";
  const ends = [first, last].map((end) => (typeof end === "number" ? rounded(end, 14) : `${end}`));
  return [...new Set(hasDates(axis) ? shortDates(ends) : ends)].join(" to ");
}

/** @param {Axis} axis */
export function axisTitle(axis) {
  const note = axis.labels ? axisUnits(axis) : "index";
  return note ? `${axis.name} (${note})` : axis.name;
}
