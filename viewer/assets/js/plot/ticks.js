// Where to put ticks, and what to write at them.

import { count, rounded } from "../ui/format.js";

/** @import { Axis } from "../data/array.js" */
/** @import { Scale } from "./scale.js" */
/** @typedef {{pixel: number, text: string}} Tick */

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

/** @param {Scale} scale @param {number} gap The pixels wanted between ticks. @returns {Tick[]} */
export function valueTicks(scale, gap) {
  const wanted = scale.pixels / gap;
  const decades = scale.log ? roundNumbers(scale.domain.map(Math.log10), wanted, 1) : [];
  const values =
    decades.length > 1 ? decades.map((n) => 10 ** n) : roundNumbers(scale.domain, wanted);
  return values.map((value) => ({ pixel: scale.to(value), text: rounded(value, 14) }));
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
    const every = Math.ceil(starts.length / wanted);
    if (starts.length >= 3) return starts.filter((_, n) => n % every === 0);
  }
  return undefined;
}

/** @param {Axis} axis @param {Scale} scale @param {number} gap @returns {Tick[]} */
export function axisTicks({ labels }, scale, gap) {
  const wanted = Math.max(2, scale.pixels / gap);
  const places = scale.domain.map((edge) => edge - 0.5);
  /** @param {number} place @param {string} text */
  const tick = (place, text) => ({ pixel: scale.to(place + 0.5), text });
  const ruler = labels?.ruler;
  if (ruler) {
    const values = roundNumbers(places.map(ruler.value), wanted);
    return values.map((value) => tick(ruler.place(value), rounded(value, 14)));
  }
  const [low, high] = [Math.abs(Math.ceil(places[0])), Math.ceil(places[1])];
  const starts = labels && low < high && calendarStarts(labels.text, low, high, wanted);
  if (starts) return starts.map(({ index, text }) => tick(index, text));
  return roundNumbers(places, wanted, 1).map((n) => tick(n, labels?.text(n) ?? count(Math.abs(n))));
}
