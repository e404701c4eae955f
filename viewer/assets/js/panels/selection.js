// What is in view as a selection that can be edited: what it costs, and its statistics.

import { getJson } from "../data/api.js";
import { QUICK, weight } from "../data/cost.js";
import { isReal } from "../data/numbers.js";
import { button, facts, fill, h, section } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { Latest, Status } from "../ui/status.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Plan, Span } from "../data/types.js" */
/** @import { View } from "../views/controls.js" */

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

/** @param {Record<string, number | string | null>} stats @param {string} dtype */
function statisticsOf({ min, max, mean, std, count, missing }, dtype) {
  const ends = [min, max].map((end) =>
    format.exact(dtype === "float32" ? format.single(end) : end),
  );
  const hasMean = typeof mean === "number" && typeof std === "number";
  return facts([
    ["Range", Number(count) > 0 && ends.join(" to ")],
    ["Mean", hasMean && `${format.within(mean, std, 4)} ± ${format.rounded(std, 4)}`],
    ["Missing", Number(missing) > 0 && format.count(Number(missing))],
  ]);
}

export class SelectionPanel {
  #sel = h("input", { className: "sel", ariaLabel: "Selected indices", spellcheck: false });
  #problem = h("p", { className: "warning", role: "alert" });
  #cost = h("div");
  #statistics = h("div");
  #status = new Status();
  /** @type {string | undefined} */
  #shown;

  /**
   * @param {OpenArray} array @param {() => View | undefined} view @param {AbortSignal} lifetime
   * @param {(sel: string, spans: Span[]) => void} choose
   */
  constructor(array, view, lifetime, choose) {
    this.array = array;
    this.view = view;
    this.latest = new Latest(this.#status, lifetime);
    const form = h("form", {}, this.#sel, this.#problem);
    this.#sel.title = "Type a selection as in NumPy, or by the axes’ names, and press Enter";
    this.#sel.onblur = () => {
      this.#sel.value = this.#shown ?? "";
      fill(this.#problem);
    };
    form.onsubmit = async (event) => {
      event.preventDefault();
      const sel = this.#sel.value.trim().replace(/\s*,\s*/g, ",") || "...";
      form.ariaBusy = "true";
      try {
        const { spans, shape } = await array.plan(sel, lifetime);
        if (shape.includes(0)) throw new Error("This selects nothing.");
        fill(this.#problem);
        choose(sel, spans);
      } catch (error) {
        fill(this.#problem, format.reason(error));
      }
      form.ariaBusy = "false";
    };
    const measures = h("div", "measures", this.#cost, this.#statistics);
    this.element = section("Selection", form, measures, this.#status.element);
  }

  /** @param {string | undefined} sel */
  update(sel) {
    const text = sel?.replaceAll(",", ", ") ?? "...";
    if (text === this.#shown) return;
    this.#shown = this.#sel.value = text;
    void this.latest.run(async (signal) => {
      // The picture comes first.
      do await new Promise((resolve) => setTimeout(resolve, REST_MS));
      while (!signal.aborted && this.view()?.status.phase === "loading");
      const plan = await this.array.plan(sel, signal).catch((error) => {
        if (!signal.aborted) [this.#cost, this.#statistics].forEach((part) => fill(part));
        throw error;
      });
      fill(this.#cost, ...costOf(plan));
      if (!isReal(this.array.dtype) || plan.refused) {
        fill(this.#statistics);
      } else if (weight(plan) <= QUICK) {
        await this.#measure(sel, signal);
      } else {
        const measure = () => this.latest.run((asked) => this.#measure(sel, asked));
        fill(this.#statistics, button("Compute statistics", measure));
      }
    });
  }

  /** @param {string | undefined} sel @param {AbortSignal} signal */
  async #measure(sel, signal) {
    const { array } = this;
    const stats = await getJson("stats", array.path, array.query(sel), signal).catch((error) => {
      if (!signal.aborted) fill(this.#statistics);
      throw error;
    });
    fill(this.#statistics, statisticsOf(stats, array.dtype));
  }
}
