// Exact values. Only the cells in view exist, so the table may be of any size.

import { clamp, range, select } from "../data/selection.js";
import { store } from "../state.js";
import { fill, h } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { Scroller } from "../ui/scroller.js";
import { Latest, Status } from "../ui/status.js";
import { planeMenus } from "./controls.js";

/** @import { OpenArray, Axis } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Layout } from "../layout.js" */

/** @typedef {{plane: string, spans: Span[], at: (row: number, column: number) => unknown}} Block */

/** Values are fetched in multiples of this many rows and columns. */
const BLOCK = [64, 16];
const ROW_HEIGHT = 28;
const CHARACTER_WIDTH = 7.4;
const [NARROWEST, WIDEST] = [84, 420];

/** @param {Axis | undefined} axis @param {number} index */
const heading = (axis, index) =>
  axis
    ? [format.label(axis, index), h("code", {}, axis.labels ? `[${index}]` : String(index))]
    : [];

export class TableView {
  status = new Status();
  #table = h("table");
  /** @type {Block | undefined} */
  #block;
  #asked = "";
  /** They only grow, so that columns stay still while rows scroll. */
  #widths = { heading: NARROWEST, cell: NARROWEST };

  /** @param {OpenArray} array @param {Layout} layout @param {AbortSignal} lifetime */
  constructor(array, layout, lifetime) {
    this.array = array;
    this.layout = layout;
    this.latest = new Latest(this.status, lifetime);
    this.scroller = new Scroller(
      this.#table,
      lifetime,
      (cell) => store.update({ cell }),
      () => this.update(this.layout),
    );
    this.scroller.element.ariaLabel = `Values of ${array.name}`;
    this.element = h("div", "view table", this.scroller.element, this.status.element);
    const { fill_value: fillValue } = array.node;
    /** A list of records has a column for each field. */
    this.fields =
      array.dtype === "struct" && layout.x < 0 ? Object.keys(Object(fillValue)) : undefined;
    const jump = h("input", { type: "number", min: "0", className: "index" });
    jump.onchange = () => store.update({ cell: [jump.valueAsNumber || 0, this.scroller.first[1]] });
    this.tools = [
      planeMenus(array, ["Rows", "Columns"]),
      { element: h("label", { hidden: layout.y < 0 }, "Go to row", jump) },
    ];
  }

  /** Down, then across. @returns {(Axis | undefined)[]} */
  get #axes() {
    return [this.array.axes[this.layout.y], this.array.axes[this.layout.x]];
  }

  /** @param {Span[]} spans */
  #sel(spans) {
    const { y, x, index } = this.layout;
    return select(index, { [y]: range(...spans[0]), [x]: range(...spans[1]) });
  }

  selection() {
    return { sel: this.#sel(this.#axes.map((axis) => [0, axis?.length ?? 1])) };
  }

  /** @param {Layout} layout */
  update(layout) {
    const { y, x, index } = (this.layout = layout);
    const lengths = this.#axes.map((axis) => axis?.length ?? 1);
    const first =
      store.state.cell ?? (store.state.series ? [index[y] ?? 0, index[x] ?? 0] : [0, 0]);
    const visible = this.scroller.arrange(
      [lengths[0], this.fields?.length ?? lengths[1]],
      [ROW_HEIGHT, this.#widths.cell],
      [ROW_HEIGHT, this.#widths.heading],
      first,
    );
    const plane = `${y} ${x} ${this.#sel([
      [0, 0],
      [0, 0],
    ])}`;
    /** @type {Span[]} */
    const spans = visible.map(([start, stop], n) => [
      clamp(start - (start % BLOCK[n]), 0, this.fields && n === 1 ? 0 : start),
      Math.min(lengths[n], Math.ceil(stop / BLOCK[n]) * BLOCK[n]),
    ]);
    if (`${plane} ${spans}` !== this.#asked) this.#load(plane, spans);
    this.#draw(plane, visible);
  }

  /** @param {string} plane @param {Span[]} spans */
  #load(plane, spans) {
    const [{ array }, { y, x }, sel] = [this, this.layout, this.#sel(spans)];
    this.#asked = `${plane} ${spans}`;
    void this.latest.run(async (signal) => {
      array.budget.admit(await array.plan(sel, signal));
      const data = await array.exact(sel, signal);
      /** @type {Block["at"]} */
      const at = (row, column) => {
        const [i, j] = [row - spans[0][0], column - spans[1][0]];
        if (x >= 0) return y < x ? data[i]?.[j] : data[j]?.[i];
        const value = y < 0 ? data : data[i];
        return this.fields ? value?.[this.fields[column]] : value;
      };
      this.#block = { plane, spans, at };
      this.update(this.layout);
    });
  }

  /** @param {string} plane @param {Span[]} visible */
  #draw(plane, visible) {
    const [down, across] = this.#axes;
    const [rows, columns] = visible.map(([start, stop]) =>
      Array.from({ length: stop - start }, (_, n) => start + n),
    );
    /** @param {number} row @param {number} column */
    const cell = (row, column) => {
      const value = this.#block?.at(row, column);
      const text = value === undefined ? "" : format.exact(value, this.array.dtype);
      const title = text.length * CHARACTER_WIDTH > WIDEST - 24 ? text : "";
      return h("td", { title, className: ["NaN", "NaT"].includes(text) ? "missing" : "" }, text);
    };
    /** @param {number} column */
    const columnHeading = (column) =>
      h(
        "th",
        { scope: "col" },
        ...(across ? heading(across, column) : [this.fields?.[column] ?? this.array.name]),
      );
    const corner = h("th", {}, [down?.name, across?.name].filter(Boolean).join(" \\ "));
    /** @param {number} row */
    const line = (row) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, ...heading(down, row)),
        ...columns.map((column) => cell(row, column)),
      );
    fill(
      this.#table,
      h("thead", {}, h("tr", {}, corner, ...columns.map(columnHeading))),
      h("tbody", {}, ...rows.map(line)),
    );
    this.#table.classList.toggle("stale", this.#block?.plane !== plane);
    this.#table.classList.toggle("text", /string|utf32|bytes/.test(this.array.dtype));
    if (this.#widen()) this.update(this.layout);
  }

  /** Makes the columns wide enough for what they hold, and says whether that changed them. */
  #widen() {
    /** @param {string} selector @param {number} least */
    const needed = (selector, least) => {
      const lengths = Array.from(
        this.#table.querySelectorAll(selector),
        (c) => c.textContent.length,
      );
      return clamp(Math.ceil(Math.max(...lengths) * CHARACTER_WIDTH) + 28, least, WIDEST);
    };
    const before = this.#widths;
    const [heading, cell] = [
      needed("tr > :first-child", before.heading),
      needed("tr > * + *", before.cell),
    ];
    this.#widths = { heading, cell };
    this.#table.style.setProperty("--heading-width", `${heading}px`);
    this.#table.style.setProperty("--cell-width", `${cell}px`);
    return heading !== before.heading || cell !== before.cell;
  }
}
