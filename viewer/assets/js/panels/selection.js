// What is in view as a selection: what it costs, its statistics, and ways to take it away.

import { getJson, request, token, url } from "../data/api.js";
import { QUICK, weight } from "../data/cost.js";
import { isComplex, isPlottable } from "../data/numbers.js";
import { button, facts, fill, h, menu, section } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { Latest, Status } from "../ui/status.js";
import { SNIPPETS, fileName, formatsOf, queryFor } from "./snippets.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Plan } from "../data/types.js" */
/** @import { Selection, View } from "../views/controls.js" */

/** How long a selection must rest before it is costed. */
const REST_MS = 120;

/** @param {Plan} plan */
function costOf(plan) {
  const share = Math.min(1, plan.bytes_to_return / (plan.bytes_to_decode || 1));
  const meter = h("meter", {
    value: share,
    title: "The share of the decoded bytes that is returned",
  });
  return [
    facts([
      ["Result", format.shape(plan.shape)],
      ["Touches", format.counted(plan.chunk_count, "chunk")],
      ["Decodes", format.bytes(plan.bytes_to_decode)],
      ["Returns", h("span", "share", format.bytes(plan.bytes_to_return), meter)],
    ]),
    plan.refused && h("p", "warning", plan.refused),
  ];
}

/** @param {Record<string, number | string | null>} stats */
function statisticsOf({ min, max, mean, std, count, missing }) {
  const [middle, spread] = [mean, std].map((value) => format.rounded(Number(value), 4));
  return facts([
    ["Range", Number(count) > 0 && `${format.exact(min)} to ${format.exact(max)}`],
    ["Mean", Number(count) > 0 && `${middle} ± ${spread}`],
    ["Missing", Number(missing) > 0 && format.count(Number(missing))],
  ]);
}

export class SelectionPanel {
  #sel = h("code", "sel");
  #cost = h("div");
  #statistics = h("div");
  #formats = h("select");
  #message = h("p", { className: "hint", role: "status" });
  #snippet = h("pre", { hidden: true, tabIndex: 0 });
  #status = new Status();

  /** @param {OpenArray} array @param {() => View | undefined} view @param {AbortSignal} lifetime */
  constructor(array, view, lifetime) {
    this.array = array;
    this.view = view;
    this.latest = new Latest(this.#status, lifetime);
    const copies = Object.keys(SNIPPETS).map((name) => {
      const copy = button(name, () => this.#copy(name));
      return Object.assign(copy, { title: `Copy as ${name}` });
    });
    this.element = h(
      "div",
      {},
      section(
        "Selection",
        this.#sel,
        h("div", "measures", this.#cost, this.#statistics),
        this.#status.element,
      ),
      section(
        "Take it away",
        h(
          "div",
          "row",
          this.#formats,
          button("Download", () => this.#download(), "primary"),
        ),
        h("div", "row copies", ...copies),
        this.#message,
        this.#snippet,
      ),
    );
  }

  update() {
    const [{ array }, selection] = [this, this.view()?.selection()];
    if (!selection) return;
    const formats = formatsOf(array, selection.png !== undefined);
    if (formats.length !== this.#formats.length) {
      const select = menu("Format", formats, () => (this.#snippet.hidden = true));
      this.#formats.replaceWith(select);
      this.#formats = select;
    }
    const text = selection.sel?.replaceAll(",", ", ") ?? "...";
    if (this.#sel.textContent === text) return;
    this.#sel.textContent = text;
    this.#snippet.hidden = true;
    this.#message.textContent = "";
    void this.latest.run(async (signal) => {
      // The picture comes first.
      do await new Promise((resolve) => setTimeout(resolve, REST_MS));
      while (!signal.aborted && this.view()?.status.phase === "loading");
      const plan = await array.plan(selection.sel, signal).catch((error) => {
        if (!signal.aborted) [this.#cost, this.#statistics].forEach((part) => fill(part));
        throw error;
      });
      fill(this.#cost, ...costOf(plan));
      if (!isPlottable(array.dtype) || isComplex(array.dtype) || plan.refused) {
        fill(this.#statistics);
      } else if (weight(plan) <= QUICK) {
        await this.#measure(selection, signal);
      } else {
        const measure = () => this.latest.run((asked) => this.#measure(selection, asked));
        fill(this.#statistics, button("Compute statistics", measure));
      }
    });
  }

  /** @param {Selection} selection @param {AbortSignal} signal */
  async #measure({ sel }, signal) {
    const statistics = await getJson("stats", this.array.path, this.array.query(sel), signal).then(
      statisticsOf,
      (error) => h("p", "hint", `No statistics: ${error.message}`),
    );
    if (!signal.aborted) fill(this.#statistics, statistics);
  }

  /** The browser streams it to disk. A link cannot carry a header, so the token is in its URL. */
  async #download() {
    const [{ path }, selection, name] = [this.array, this.view()?.selection(), this.#formats.value];
    if (!selection) return;
    const query = queryFor(this.array, selection, name);
    try {
      // A refusal has its reason only in the body of a GET, which is as quick.
      const address = url("slice", path, query);
      await request(address, { method: "HEAD" }).catch(() => request(address));
      const href = url("slice", path, { ...query, access_token: token.get() || undefined });
      h("a", { href, download: fileName(path, name) }).click();
      this.#message.textContent = "";
    } catch (error) {
      this.#message.textContent = `Not downloaded: ${/** @type {Error} */ (error).message}`;
    }
  }

  /** @param {string} name */
  async #copy(name) {
    const [{ array }, selection] = [this, this.view()?.selection()];
    if (!selection) return;
    /** @param {string} wanted */
    const address = (wanted) => url("slice", array.path, queryFor(array, selection, wanted));
    const text = SNIPPETS[name](array, address, this.#formats.value);
    fill(this.#snippet, text).hidden = false;
    try {
      await navigator.clipboard.writeText(text);
      this.#message.textContent = "Copied to the clipboard.";
    } catch {
      // Only pages from HTTPS or localhost have a clipboard.
      getSelection()?.selectAllChildren(this.#snippet);
      this.#message.textContent = "Press Ctrl+C or ⌘C to copy.";
    }
  }
}
