// Where to put ticks, and what to write at them.

import { count, rounded } from "../ui/format.js";

/** @import { Axis } from "../data/array.js" */
/** @import { Scale } from "./scale.js" */
/** @typedef {{marks: {pixel: number, text: string}[], offset?: string}} Ticks A mark's value is its text plus the offset. */

/** Numbers that share more leading digits than this are written as an offset and the rest. */
const MOST_SHARED_DIGITS = 6;

/** About `wanted` round numbers. @param {number[]} ends @param {number} wanted @param {number} [finest] */
function roundNumbers(ends, wanted, finest = 0) {
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const rough = (high - low) / Math.max(4, wanted);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(finest, power * ([1, 2, 5].find((m) => m * power * 1.45 >= rough) ?? 10));
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return length < 1000 ? Array.from({ length }, (_, n) => (first + n) * step) : [];
}

/** @param {number[]} values Evenly spaced, or decades. @param {(value: number) => number} pixelOf @returns {Ticks} */
function numberTicks(values, pixelOf) {
  const [first, step] = [values[0], Number((values[1] - values[0]).toPrecision(1))];
  const round = 10 ** Math.ceil(Math.log10(step * values.length));
  const isLong = Math.abs(first) > step * 10 ** MOST_SHARED_DIGITS;
  const offset = isLong ? Math.round(first / round) * round : 0;
  /** @param {number} value */
  const text = (value) =>
    rounded(isLong ? Math.round((value - offset) / step) * step : value, isLong ? 3 : 14);
  const marks = values.map((value) => ({ pixel: pixelOf(value), text: text(value) }));
  return { marks, offset: isLong ? rounded(offset, 15) : undefined };
}

/** @param {Scale} scale @param {number} gap The pixels wanted between ticks. */
export function valueTicks(scale, gap) {
  const wanted = scale.pixels / gap;
  const decades = scale.log ? roundNumbers(scale.domain.map(Math.log10), wanted, 1) : [];
  const values =
    decades.length > 1 ? decades.map((n) => 10 ** n) : roundNumbers(scale.domain, wanted);
  return numberTicks(values, (value) => scale.to(value));
}

/**
 * The first element of each year, month or day, whichever is the longest that occurs often enough.
 * @param {(index: number) => string} text @param {number} low @param {number} high @param {number} wanted
 */
function calendarStarts(text, low, high, wanted) {
  for (const pattern of [/^\d{4}(?=-\d\d)/, /^\d{4}-\d\d(?=-)/, /^\d{4}-\d\d-\d\d(?=T)/]) {
    if (!pattern.test(text(low))) return undefined;
    const starts = [];
    for (let index = low; index < high; index++) {
      const period = pattern.exec(text(index))?.[0] ?? "";
      if (index === 0 || !text(index - 1).startsWith(period)) starts.push({ index, text: period });
    }
    // The axis may begin in the middle of a period.
    const into = starts.map((start) => text(start.index).slice(start.text.length));
    if (starts[0]?.index === 0 && into.slice(1).every((rest) => rest < into[0])) starts.shift();
    const every = Math.ceil(starts.length / wanted);
    if (starts.length >= 3) return starts.filter((_, n) => n % every === 0);
  }
  return undefined;
}

/** @param {Axis} axis @param {Scale} scale @param {number} gap @returns {Ticks} */
export function axisTicks({ labels }, scale, gap) {
  const wanted = Math.max(2, scale.pixels / gap);
  const places = scale.domain.map((edge) => edge - 0.5);
  /** @param {number} place @param {string} text */
  const tick = (place, text) => ({ pixel: scale.to(place + 0.5), text });
  const ruler = labels?.ruler;
  if (ruler) {
    const values = roundNumbers(places.map(ruler.value), wanted);
    return numberTicks(values, (value) => scale.to(ruler.place(value) + 0.5));
  }
  const [low, high] = [Math.abs(Math.ceil(places[0])), Math.ceil(places[1])];
  const starts = labels && low < high && calendarStarts(labels.text, low, high, wanted);
  if (starts) return { marks: starts.map(({ index, text }) => tick(index, text)) };
  const indices = roundNumbers(places, wanted, 1).map(Math.abs);
  if (!labels && indices[0] >= 1e7) return numberTicks(indices, (n) => scale.to(n + 0.5));
  return { marks: indices.map((n) => tick(n, labels?.text(n) ?? count(n))) };
}
