// The series through the point that was picked on the image. Picking never opens or closes it,
// so that the image stays where it is under the pointer.

import { confine } from "../data/selection.js";
import { SHORT } from "../layout.js";
import { indexWith } from "../place.js";
import { LinePlot } from "../plot/line.js";
import { store } from "../state.js";
import { button, h, iconButton } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { alongMenu, currentPart } from "./controls.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Layout } from "../layout.js" */
/** @import { Span } from "../data/types.js" */

/** What a line cost, and whether values were skipped. @param {LinePlot} plot */
export function describeLine({ series }) {
  if (!series) return "";
  const skipped = series.step > 1 ? `One value in ${format.count(series.step)} · ` : "";
  return skipped + format.cost(series.plan);
}

/** The part of a line that the URL asks for. @param {number} length @returns {Span} */
export function currentSpan(length) {
  const [low, high] = store.state.span ?? [0, length];
  return confine([low, high], length);
}

/** @param {Span | undefined} span */
export const setSpan = (span) =>
  store.update({ span: span?.map((edge) => Number(edge.toFixed(2))) });

/** A window that has no height to spare. */
const LOW = matchMedia("(height < 560px)");

/** @param {OpenArray} array @param {Layout} layout */
export const opensByDefault = ({ axes }, { others }) =>
  !LOW.matches && others.some((n) => axes[n].length > SHORT);

export class SeriesPanel {
  #invitation = h("p", "invitation", "Pick a point in the picture to plot the series through it.");
  #place = h("span", "place");
  #cost = h("span", "cost");
  /** @type {Layout | undefined} */
  #layout;

  /** @param {OpenArray} array @param {AbortSignal} lifetime */
  constructor(array, lifetime) {
    this.array = array;
    this.along = alongMenu(array, "Series along");
    this.plot = new LinePlot(array, lifetime, {
      span: setSpan,
      pick: (at) =>
        this.#layout && store.update({ index: indexWith({ [this.#layout.along]: at }) }),
      loaded: () => (this.#cost.textContent = describeLine(this.plot)),
    });
    this.plot.surface.element.append(this.#invitation);
    const header = h(
      "header",
      {},
      this.along.element,
      this.#place,
      this.#cost,
      button("Open", () => store.update({ view: "line" })),
      iconButton("close", "Close the series", () => store.update({ series: false })),
    );
    const properties = { className: "series", ariaLabel: "Series", hidden: true };
    this.element = h("section", properties, header, this.plot.surface.element);
  }

  /** @param {Layout} layout */
  update(layout) {
    const { series, chunks, log } = store.state;
    const [{ x, y, along, index, isGiven }, { axes }] = [(this.#layout = layout), this.array];
    const isOpen = series ?? opensByDefault(this.array, layout);
    const isPicked = Boolean(series) || isGiven[x] || isGiven[y];
    [this.element.hidden, this.#invitation.hidden] = [!isOpen, isPicked];
    this.#place.textContent = "";
    this.along.update?.(layout);
    if (!isOpen || !isPicked) return this.plot.clear();
    const places = axes.map(
      (axis, n) => `${axis.name} ${format.label(axis, index[n]) || index[n]}`,
    );
    this.#place.textContent = `at ${places.toSpliced(along, 1).join(", ")}`;
    const span = currentSpan(axes[along].length);
    this.plot.show({ axis: along, index, span, part: currentPart(), chunks, log, marked: true });
  }
}
