// Saves a selection as a file, or says why it cannot be.

import { ApiError, request, token, url } from "../data/api.js";
import { getPlan } from "../data/cost.js";
import { h } from "../ui/dom.js";

/** @import { Query } from "../data/types.js" */

/** A larger result goes straight to the disk, and the page cannot watch it. */
const MOST_HELD = 128 * 2 ** 20;
/** How long the browser gets to start saving a file that the page holds. */
const SAVE_MS = 60_000;

/**
 * The server can only cut off a long answer that fails. Counting the same values gives the reason.
 * @param {string} path @param {Query} query
 */
async function checkReadable(path, { sel, decode }) {
  const address = url("slice", path, { sel, decode, reduce: "count", format: "json" });
  await request(address).catch((error) => {
    // Some types cannot be counted.
    if (!(error instanceof ApiError) || error.status !== 400) throw error;
  });
}

/** @param {string} path @param {Query} query @param {string} name */
export async function download(path, query, name) {
  const address = url("slice", path, query);
  const plan = await getPlan(path, { sel: query.sel, decode: query.decode });
  if (plan.bytes_to_return > MOST_HELD) {
    // A refusal has its reason only in the body of a GET, which is as quick.
    await request(address, { method: "HEAD" }).catch(() => request(address));
    // A link cannot carry a header, so the token is in its URL.
    const href = url("slice", path, { ...query, access_token: token.get() || undefined });
    h("a", { href, download: name }).click();
    return checkReadable(path, query);
  }
  const file = await (await request(address)).blob().catch(async () => {
    await checkReadable(path, query);
    throw new Error("The answer was cut off. The server’s log has the reason.");
  });
  const href = URL.createObjectURL(file);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVE_MS);
}
