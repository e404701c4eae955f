// Selections in the notation of the API's `sel`.

/** @import { Span } from "./types.js" */

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @param {number} start @param {number} stop @param {number} [step] */
export const range = (start, stop, step = 1) => `${start}:${stop}${step > 1 ? `:${step}` : ""}`;

/** The whole elements that a span touches. @param {Span} span @returns {Span} */
export const covering = ([low, high]) => [Math.floor(low + 1e-6), Math.ceil(high - 1e-6)];

/**
 * A span moved, and if need be resized, to lie on an axis.
 * @param {Span} span @param {number} length @returns {Span}
 */
export function confine([low, high], length) {
  const size = clamp(high - low, Math.min(2, length), length);
  const start = clamp((low + high - size) / 2, 0, length - size);
  return [start, start + size];
}

/**
 * The given ranges on some axes, and one index on each of the others.
 * @param {number[]} index @param {Record<number, string>} [ranges]
 */
export const select = (index, ranges = {}) =>
  index.map((at, axis) => ranges[axis] ?? at).join(",") || undefined;
