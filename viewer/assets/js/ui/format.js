// Numbers and values as text.

/** @import { Axis } from "../data/array.js" */
/** @import { Plan } from "../data/types.js" */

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
  return size >= 1e7 || (size > 0 && size < 1e-4) ? short.toExponential() : String(short);
}

/** A value from the API's JSON, with every digit. @param {unknown} value @param {string} [dtype] @returns {string} */
export function exact(value, dtype = "") {
  if (Array.isArray(value) && dtype.startsWith("complex")) {
    const [re, im] = value.map((part) => exact(part));
    return `${re}${im.startsWith("-") ? "" : "+"}${im}j`;
  }
  if (Array.isArray(value)) return `[${value.map((item) => exact(item)).join(", ")}]`;
  if (value && typeof value === "object") {
    const fields = Object.entries(value).map(([name, field]) => `${name}: ${exact(field)}`);
    return `{${fields.join(", ")}}`;
  }
  return Object.is(value, -0) ? "-0" : String(value);
}

/** @param {string | undefined} units */
export function symbol(units = "") {
  const compass = /^degrees?_?([NE])(orth|ast)?$/i.exec(units);
  return compass ? `°${compass[1].toUpperCase()}` : units.replace(/^deg(ree)?s?_?([CF])$/, "°$2");
}

/** The label of an element, with its units. @param {Axis} axis @param {number} index */
export const label = ({ labels }, index) =>
  labels ? `${labels.text(index)} ${symbol(labels.units)}`.trim() : "";

/** @param {Axis} axis */
export function axisTitle({ name, labels }) {
  const note = labels ? symbol(labels.units) : "index";
  return note ? `${name} (${note})` : name;
}
