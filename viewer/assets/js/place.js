// The changes to the URL that bring a place, or a whole selection, into view.

import { confine } from "./data/selection.js";
import { store } from "./state.js";

/** @import { OpenArray } from "./data/array.js" */
/** @import { Span } from "./data/types.js" */
/** @import { Layout } from "./layout.js" */
/** @import { State } from "./state.js" */

/** The URL's `index` with some axes changed. @param {Record<number, number | undefined>} places By axis. */
export function indexWith(places) {
  /** @type {(number | undefined)[]} */
  const index = Object.assign([...(store.state.index ?? [])], places);
  return index.some((at) => at !== undefined) ? Array.from(index) : undefined;
}

/** @param {Span | undefined} span */
const isWide = (span) => span !== undefined && span[1] - span[0] > 1;

/** What is in view on an axis once it shows `target`. One element keeps the zoom. @param {Span} span @param {Span | undefined} target @param {number} length @returns {Span} */
function showing(span, target, length) {
  if (!target || isWide(target)) return target ?? span;
  if (span[0] <= target[0] && target[1] <= span[1]) return span;
  const start = target[0] - Math.floor((span[1] - span[0]) / 2);
  return confine([start, start + span[1] - span[0]], length);
}

/**
 * A range on a shown axis fills the view. Any other target picks its first element.
 * @param {OpenArray} array @param {Pick<Layout, "view" | "x" | "y" | "along">} layout
 * @param {(Span | undefined)[]} targets By axis.
 * @returns {Partial<State>}
 */
export function goTo({ axes }, { view, x, y, along }, targets) {
  const from = store.state;
  const shown = view === "line" ? [along] : [x, y];
  const places = targets.flatMap((target, n) =>
    target ? [[n, shown.includes(n) && isWide(target) ? undefined : target[0]]] : [],
  );
  const index = indexWith(Object.fromEntries(places));
  if (!shown.some((n) => targets[n])) return { index };
  const current = view === "line" ? from.span : from.box;
  const edges = shown.flatMap((axis, n) => {
    const length = axes[axis]?.length ?? 1;
    /** @type {Span} */
    const span = current ? [current[2 * n], current[2 * n + 1]] : [0, length];
    // A table's box is its selected region, which stays when a cell is picked.
    return view === "table" && !isWide(targets[axis]) ? span : showing(span, targets[axis], length);
  });
  const isMoved = current !== undefined || shown.some((n) => isWide(targets[n]));
  const moved = isMoved ? edges : undefined;
  if (view === "line") return { index, span: moved };
  const cell = [y, x].map((axis, n) => targets[axis]?.[0] ?? from.cell?.[n] ?? index?.[axis] ?? 0);
  return { index, box: moved, cell: view === "table" ? cell : undefined };
}

/**
 * Turns the view to the axes on which a selection is wide, and goes there.
 * @param {OpenArray} array @param {Layout} layout @param {Span[]} spans One for each axis.
 * @returns {Partial<State>}
 */
export function showSelection(array, layout, spans) {
  const wide = [...spans.keys()].filter((n) => isWide(spans[n]));
  /** As many axes, of which the wide ones stay. @param {number[]} axes */
  const widest = (axes) => {
    const order = new Set([...axes.filter((n) => wide.includes(n)), ...wide.toReversed(), ...axes]);
    const chosen = [...order].slice(0, axes.length);
    return chosen.every((n) => axes.includes(n)) ? axes : chosen.sort((a, b) => a - b);
  };
  const view = layout.view === "image" && wide.length === 1 ? "line" : layout.view;
  if (view === "line") {
    const [along] = widest([layout.along]);
    return { view, along, ...goTo(array, { ...layout, view, along }, spans) };
  }
  const [y, x] = widest([layout.y, layout.x]);
  const changes = goTo(array, { ...layout, y, x }, spans);
  if (view === "table") changes.box = [...(spans[x] ?? [0, 1]), ...(spans[y] ?? [0, 1])];
  return x === layout.x && y === layout.y ? changes : { y, x, span: undefined, ...changes };
}
