// The labels of an axis, as the server gives them: dates in any calendar, places, names.

import { ApiError, getJson } from "./api.js";
import { getPlan } from "./cost.js";
import { clamp } from "./selection.js";

/** @import { AxisSummary, Match, Span } from "./types.js" */

/** The server lists no more. A longer axis is labelled by index. */
const MOST_LABELS = 500_000;

/**
 * @typedef {object} Labels
 * @property {(index: number) => string} text
 * @property {Ruler} [ruler] Present if the labels are numbers in order.
 */

/**
 * Between a label and its place on the axis, where the first element's middle is 0.
 * @typedef {object} Ruler
 * @property {(place: number) => number} value
 * @property {(value: number) => number} place
 */

/** The step between labels that an image's scale implies. @param {AxisSummary} axis */
export function evenStep({ coordinate, length }) {
  const { path, first, last } = coordinate ?? {};
  if (path || typeof first !== "number" || typeof last !== "number") return undefined;
  return (last - first) / (length - 1) || 1;
}

/** @param {number} start @param {number} step @returns {Labels} */
function evenLabels(start, step) {
  /** @type {Ruler} */
  const ruler = { value: (place) => start + place * step, place: (at) => (at - start) / step };
  return { text: (index) => String(Number(ruler.value(index).toPrecision(14))), ruler };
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

/** Drops what every date ends with and none needs: midnight, or seconds of zero. @param {string[]} dates */
export function shortDates(dates) {
  for (const ending of [/(?<=-\d\d)T00(:00)*(\.0+)?$/, /(?<=T\d\d:\d\d):00(\.0+)?$/]) {
    if (dates.every((date) => date === "NaT" || ending.test(date)))
      return dates.map((date) => date.replace(ending, ""));
  }
  return dates;
}

/** @param {AxisSummary} axis */
export const hasDates = ({ calendar, coordinate }) =>
  Boolean(calendar || coordinate?.dtype.includes("datetime"));

/**
 * Nothing if the axis has no labels, or too many. Throws if they cannot be read.
 * @param {string} path @param {number} n @param {AxisSummary} axis @param {AbortSignal} signal
 * @returns {Promise<Labels | undefined>}
 */
export async function readLabels(path, n, axis, signal) {
  const { coordinate, error, length } = axis;
  if (!coordinate && error) throw new ApiError(502, error);
  const step = evenStep(axis);
  if (step) return evenLabels(Number(coordinate?.first), step);
  if (!coordinate || length > MOST_LABELS) return undefined;
  /** @type {{labels: any[] | null}} */
  const { labels } = await getJson("labels", path, { axis: n }, signal);
  if (labels?.length !== length) throw new ApiError(502, "The dataset has changed meanwhile.");
  const texts = hasDates(axis) ? shortDates(labels.map(String)) : labels.map(String);
  const areNumbers = labels.every((label) => typeof label === "number");
  return { text: (index) => texts[index], ruler: areNumbers ? rulerOf(labels) : undefined };
}

/**
 * The best labels that hold some text, those of other arrays along the axis included.
 * @param {string} path @param {number} n @param {string} search @param {AbortSignal} signal
 * @returns {Promise<Match[]>}
 */
export const searchLabels = async (path, n, search, signal) =>
  (await getJson("labels", path, { axis: n, search }, signal)).matches;

/**
 * The elements that typed text means. It is what `at` takes, or else a whole label in any letter
 * case. It is an index in brackets, or where the labels are not numbers or dates.
 * @param {string} path @param {number} n @param {AxisSummary} axis @param {string} text
 * @param {AbortSignal} signal
 * @returns {Promise<Span>}
 */
export async function locate(path, n, axis, text, signal) {
  /** @param {import("./types.js").Query} query */
  const span = async (query) => (await getPlan(path, query, signal)).spans[n];
  /** @param {string} term */
  const byIndex = (term) => span({ sel: ":,".repeat(n) + term });
  const index = /^\[(-?\d+|-?\d*:-?\d*)\]$/.exec(text)?.[1];
  if (index) return byIndex(index);
  const isIndex = /^(-?\d+|-?\d*:-?\d*)$/.test(text);
  if (isIndex && !axis.coordinate) return byIndex(text);
  try {
    return await span({ at: `${n}=${text}` });
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 400) throw error;
    const [best] = await searchLabels(path, n, text, signal);
    if (best?.label.toLowerCase() === text.toLowerCase()) return [best.index, best.index + 1];
    if (isIndex && axis.coordinate?.min === undefined) return byIndex(text);
    throw error;
  }
}
