// Keeps the viewer from starting an expensive read unasked, by asking `/v1/plan` first.

import { ApiError, getJson } from "./api.js";
import { clamp } from "./selection.js";

/** @import { Plan, Query, Span } from "./types.js" */

const MIB = 2 ** 20;
/** The most that is decoded for one view without asking. */
const UNASKED = 128 * MIB;
/** What a view that cannot show everything opens at. */
const OPENING = 16 * MIB;
/** What extras, such as statistics, may cost. */
export const QUICK = 32 * MIB;
/** Fetching a chunk costs about as much as decoding this, however small the chunk is. */
const PER_CHUNK = MIB / 32;

/** @param {Plan} plan */
export const weight = (plan) => Math.max(plan.bytes_to_decode, plan.chunk_count * PER_CHUNK);

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<Plan>} */
export const getPlan = (path, query, signal) =>
  getJson("plan", path, { ...query, limit: 1 }, signal);

export class Expensive extends Error {
  /** @param {Plan} plan @param {() => void} allow */
  constructor(plan, allow) {
    super("the read is expensive");
    this.plan = plan;
    this.allow = allow;
  }
}

/** What the user has agreed to for one array. */
export class Budget {
  #allowed = UNASKED;

  /** Throws unless the read may start. @param {Plan} plan */
  admit(plan) {
    if (plan.refused) throw new ApiError(413, plan.refused);
    if (weight(plan) <= this.#allowed) return;
    // With room to spare, so that the next plane or a small pan does not ask again.
    throw new Expensive(plan, () => (this.#allowed = 1.5 * weight(plan)));
  }
}

/**
 * The part of an array to open at: nothing if all of it is cheap, else spans that are quick.
 * @param {number[]} lengths
 * @param {number[]} centre The element that is kept in view.
 * @param {(spans: Span[]) => Promise<Plan>} planOf
 */
export async function cheapOpening(lengths, centre, planOf) {
  const fewest = 16;
  /** @param {number[]} sizes */
  const spansOf = (sizes) =>
    sizes.map((size, n) => {
      const start = clamp(centre[n] - Math.floor(size / 2), 0, lengths[n] - size);
      return /** @type {Span} */ ([start, start + size]);
    });
  const whole = weight(await planOf(spansOf(lengths)));
  if (whole <= UNASKED) return undefined;
  let [sizes, cost] = [lengths, whole];
  let best = { sizes, cost };
  while (cost > OPENING && Math.max(...sizes) > fewest) {
    const shrink = Math.max(1.5, (cost / OPENING) ** (1 / lengths.length));
    const longest = Math.max(fewest, Math.floor(Math.max(...sizes) / shrink));
    sizes = sizes.map((size) => Math.min(size, longest));
    cost = weight(await planOf(spansOf(sizes)));
    // Inside a single large chunk, showing less saves nothing.
    if (cost < best.cost) best = { sizes, cost };
  }
  return best.cost < whole ? spansOf(best.sizes) : undefined;
}
