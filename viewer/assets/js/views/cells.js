// The rows and columns in view as a table. Every row is one line high, whatever it holds.

import { clamp } from "../data/selection.js";
import { fill, h } from "../ui/dom.js";
import * as format from "../ui/format.js";

/** @import { Span } from "../data/types.js" */

/**
 * A cell is its row and column. A heading is a label, and perhaps an index.
 * @typedef {object} Contents
 * @property {string} corner
 * @property {(row: number) => string[]} row
 * @property {(column: number) => string[]} column
 * @property {(cell: number[]) => string} text
 * @property {number[]} [picked]
 * @property {Span[]} [region]
 */

export const ROW_HEIGHT = 28;
const [NARROWEST, WIDEST] = [84, 420];
const PADDING = 30;
/** More characters than fit in any cell. */
const LONGEST = 200;

const measurer = /** @type {CanvasRenderingContext2D} */ (h("canvas").getContext("2d"));

/** @param {string[]} heading @param {string} scope */
const headingCell = ([label, index], scope) =>
  h("th", { scope }, label, index && h("code", {}, index));

export class Cells {
  element = h("table");
  /** They only grow, so that columns stay still while rows scroll. */
  widths = { heading: NARROWEST, cell: NARROWEST };

  /** @param {boolean} isText @param {(cell: number[], isExtended: boolean) => void} choose */
  constructor(isText, choose) {
    const { element } = this;
    element.classList.toggle("text", isText);
    /** The cell where the pointer was last seen while it is pressed. @type {string | undefined} */
    let pressed;
    /** Cells are drawn again at any time, so they are found by their place. @param {PointerEvent} event */
    const cellAt = ({ clientX, clientY }) =>
      document.elementFromPoint(clientX, clientY)?.closest("td")?.dataset.cell;
    /** @param {string | undefined} cell @param {boolean} isExtended */
    const take = (cell, isExtended) => cell && choose(cell.split(",").map(Number), isExtended);
    element.onpointerdown = (event) => {
      pressed = event.button === 0 ? cellAt(event) : undefined;
      // A finger that moves scrolls, so it picks only when it is lifted.
      if (event.pointerType !== "touch") take(pressed, event.shiftKey);
    };
    element.onpointermove = (event) => {
      const cell = pressed && event.buttons && event.pointerType !== "touch" && cellAt(event);
      if (cell && cell !== pressed) take((pressed = cell), true);
    };
    element.onpointerup = (event) => {
      if (event.pointerType === "touch") take(pressed, false);
      pressed = undefined;
    };
  }

  /** Says whether the columns' widths have changed. @param {Span[]} visible @param {Contents} contents */
  draw(visible, { corner, row: rowHeading, column: columnHeading, text, picked, region }) {
    const [rows, columns] = visible.map(([start, stop]) =>
      Array.from({ length: stop - start }, (_, n) => start + n),
    );
    /** @param {number[]} place */
    const cell = (place) => {
      const whole = text(place);
      const td = h("td", { title: whole }, format.oneLine(whole.slice(0, LONGEST)));
      td.dataset.cell = place.join();
      td.classList.toggle("missing", whole === "NaN" || whole === "NaT");
      td.classList.toggle("picked", place.join() === picked?.join());
      if (region?.every(([start, stop], n) => start <= place[n] && place[n] < stop))
        td.ariaSelected = "true";
      return td;
    };
    /** @param {number} row */
    const line = (row) =>
      h("tr", {}, headingCell(rowHeading(row), "row"), ...columns.map((n) => cell([row, n])));
    const head = columns.map((column) => headingCell(columnHeading(column), "col"));
    fill(
      this.element,
      h("thead", {}, h("tr", {}, h("th", {}, corner), ...head)),
      h("tbody", {}, ...rows.map(line)),
    );
    return this.#fit();
  }

  /** Makes the columns wide enough for what they hold. What is still cut gets a tooltip. */
  #fit() {
    const { element, widths: before } = this;
    const { fontSize, fontFamily } = getComputedStyle(element);
    measurer.font = `${fontSize} ${fontFamily}`;
    const room = element.parentElement?.clientWidth || Infinity;
    /** @param {string} selector @param {number} least @param {number} most */
    const fit = (selector, least, most) => {
      const cells = /** @type {HTMLElement[]} */ ([...element.querySelectorAll(selector)]);
      const needs = cells.map((cell) => measurer.measureText(cell.textContent).width + PADDING);
      const width = Math.ceil(clamp(Math.max(least, ...needs), NARROWEST, Math.min(WIDEST, most)));
      cells.forEach((cell, n) => {
        const whole = cell.title || cell.textContent;
        cell.title = needs[n] > width || whole !== cell.textContent ? whole : "";
      });
      return width;
    };
    const heading = fit("tr > :first-child", before.heading, 0.45 * room);
    const cell = fit("tr > * + *", before.cell, room - heading);
    this.widths = { heading, cell };
    element.style.setProperty("--heading-width", `${heading}px`);
    element.style.setProperty("--cell-width", `${cell}px`);
    return heading !== before.heading || cell !== before.cell;
  }
}
