// Exact values. Only the cells in view exist, so the table may be of any size. A cell is never
// shown under the headings of another plane.

import { clamp, covering, range, select } from "../data/selection.js";
import { indexWith } from "../place.js";
import { store } from "../state.js";
import { button, fill, h } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { Scroller } from "../ui/scroller.js";
import { Latest, Status } from "../ui/status.js";
import { Cells, ROW_HEIGHT } from "./cells.js";
import { planeMenus } from "./controls.js";

/** @import { OpenArray, Axis } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Layout } from "../layout.js" */

/** Values are fetched in multiples of this many rows and columns. */
const BLOCK = [64, 16];

/** @param {Axis | undefined} axis @param {number} index */
const heading = (axis, index) =>
  axis
    ? [format.oneLine(format.label(axis, index)), axis.labels ? `[${index}]` : String(index)]
    : [""];

/** Pairs are down, then across. */
export class TableView {
  status = new Status();
  /** The picked cell's value in full. */
  #detail = h("output", { className: "detail", tabIndex: 0, ariaLabel: "Picked value" });
  /** @type {{plane: string, spans: Span[], values: unknown[]} | undefined} */
  #block;
  #asked = "";
  /** The field that was picked, in a list of records. */
  #field = 0;

  /** @param {OpenArray} array @param {Layout} layout @param {AbortSignal} lifetime */
  constructor(array, layout, lifetime) {
    this.array = array;
    this.layout = layout;
    this.latest = new Latest(this.status, lifetime);
    this.cells = new Cells(/string|utf32|bytes/.test(array.dtype), (cell, isExtended) =>
      this.#choose(cell, isExtended),
    );
    this.scroller = new Scroller(
      this.cells.element,
      lifetime,
      (cell) => store.update({ cell }),
      () => this.update(this.layout),
    );
    this.scroller.element.ariaLabel = `Values of ${array.name}`;
    const grid = h("div", "grid", this.scroller.element, this.status.element);
    this.element = h("div", "view table", grid, this.#detail);
    const record = array.node.fill_value;
    /** A list of records has a column for each field. */
    this.fields = record instanceof Map && layout.x < 0 ? [...record.keys()] : undefined;
    const all = button("Select all", () => store.update({ box: undefined }));
    this.tools = [
      planeMenus(array, ["Rows", "Columns"]),
      { element: all, update: () => (all.disabled = !store.state.box) },
    ];
  }

  /** @returns {(Axis | undefined)[]} */
  get #axes() {
    return [this.array.axes[this.layout.y], this.array.axes[this.layout.x]];
  }

  get #lengths() {
    return this.#axes.map((axis) => axis?.length ?? 1);
  }

  /** The same for all rows and columns of one plane. */
  get #plane() {
    const { y, x, index } = this.layout;
    return `${select(index, { [y]: "y", [x]: "x" })}`;
  }

  /** The selected rows and columns. @returns {Span[]} */
  get #region() {
    const [left, right, first, last] = store.state.box ?? [0, Infinity, 0, Infinity];
    return [covering([first, last]), covering([left, right])].map(([low, high], n) => {
      const start = clamp(low, 0, this.#lengths[n] - 1);
      return [start, clamp(high, start + 1, this.#lengths[n])];
    });
  }

  /** The picked cell, if there is one. */
  get #picked() {
    const { y, x, index, isGiven } = this.layout;
    const [row, column] = [y, x].map((axis, n) =>
      isGiven[axis] ? index[axis] : this.#region[n][0],
    );
    return isGiven[y] || isGiven[x] || y < 0
      ? [row, this.fields ? this.#field : column]
      : undefined;
  }

  /** @param {Span[]} spans */
  #sel(spans) {
    const { y, x, index } = this.layout;
    return select(index, { [y]: range(...spans[0]), [x]: range(...spans[1]) });
  }

  selection() {
    return { sel: this.#sel(this.#region) };
  }

  /** Picks a cell, or selects the region from the picked one. @param {number[]} cell @param {boolean} isExtended */
  #choose(cell, isExtended) {
    const [{ y, x }, corner] = [this.layout, this.#picked];
    if (isExtended && corner) {
      const [rows, columns] = cell.map((at, n) => [
        Math.min(at, corner[n]),
        Math.max(at, corner[n]) + 1,
      ]);
      store.update({
        box: [...(this.fields ? [0, 1] : columns), ...rows],
        cell: this.scroller.first,
      });
    } else {
      this.#field = cell[1];
      store.update({ index: indexWith({ [y]: cell[0], [x]: cell[1] }), cell: this.scroller.first });
    }
  }

  /** @param {Layout} layout */
  update(layout) {
    this.layout = layout;
    const [lengths, { heading, cell }] = [this.#lengths, this.cells.widths];
    const visible = this.scroller.arrange(
      [lengths[0], this.fields?.length ?? lengths[1]],
      [ROW_HEIGHT, cell],
      [ROW_HEIGHT, heading],
      store.state.cell ?? this.#picked ?? this.#region.map(([start]) => start),
    );
    /** @type {Span[]} */
    const spans = visible.map(([start, stop], n) => [
      this.fields && n === 1 ? 0 : start - (start % BLOCK[n]),
      Math.min(lengths[n], Math.ceil(stop / BLOCK[n]) * BLOCK[n]),
    ]);
    if (`${this.#plane} ${spans}` !== this.#asked) this.#load(this.#plane, spans);
    if (this.#draw(visible)) this.update(layout);
  }

  /** @param {string} plane @param {Span[]} spans */
  #load(plane, spans) {
    const [{ array }, sel] = [this, this.#sel(spans)];
    this.#asked = `${plane} ${spans}`;
    void this.latest.run(async (signal) => {
      array.budget.admit(await array.plan(sel, signal));
      const values = await array.exact(sel, signal);
      signal.throwIfAborted();
      this.#block = { plane, spans, values };
      this.update(this.layout);
    });
  }

  /** Nothing until the value has been read. @param {number[]} cell */
  #textAt([row, column]) {
    if (this.#block?.plane !== this.#plane) return undefined;
    const [{ spans, values }, { y, x }] = [this.#block, this.layout];
    const [i, j] = [row, this.fields ? 0 : column].map((at, n) => at - spans[n][0]);
    const [height, width] = spans.map(([start, stop]) => stop - start);
    if (i < 0 || i >= height || j < 0 || j >= width) return undefined;
    const value = values[y < x ? i * width + j : j * height + i];
    const field = this.fields && value instanceof Map ? value.get(this.fields[column]) : value;
    return format.exact(field, this.array.dtype);
  }

  /** Says whether the columns' widths have changed. @param {Span[]} visible */
  #draw(visible) {
    const [[down, across], picked, { fields }] = [this.#axes, this.#picked, this];
    const [rows, columns] = this.#region;
    const whole = picked && this.#textAt(picked);
    if (this.#detail.textContent !== (whole ?? "")) fill(this.#detail, whole);
    return this.cells.draw(visible, {
      corner: [down?.name, across?.name].filter(Boolean).join(" \\ "),
      row: (row) => heading(down, row),
      column: (column) =>
        across ? heading(across, column) : [fields?.[column] ?? this.array.name],
      text: (cell) => this.#textAt(cell) ?? "",
      picked,
      region: store.state.box && [rows, fields ? [0, fields.length] : columns],
    });
  }
}
