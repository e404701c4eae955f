// The values along one axis, filling the view.

import { cheapOpening } from "../data/cost.js";
import { covering, range, select } from "../data/selection.js";
import { LinePlot } from "../plot/line.js";
import { indexWith } from "../place.js";
import { store } from "../state.js";
import { h } from "../ui/dom.js";
import * as controls from "./controls.js";
import { currentSpan, describeLine, setSpan } from "./series.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Layout } from "../layout.js" */

export class LineView {
  /** The axis that an opening zoom was sought for, and whether it has been found. */
  #opening = { axis: -1, isDone: false };

  /** @param {OpenArray} array @param {Layout} layout @param {AbortSignal} lifetime */
  constructor(array, layout, lifetime) {
    this.array = array;
    this.layout = layout;
    const caption = h("p", "caption");
    const loaded = () => (caption.textContent = describeLine(this.plot));
    /** @param {number} at */
    const pick = (at) => store.update({ index: indexWith({ [this.layout.along]: at }) });
    /** @type {LinePlot} */
    this.plot = new LinePlot(array, lifetime, { span: setSpan, pick, loaded });
    this.plot.surface.element.append(caption);
    this.status = this.plot.status;
    this.element = h("div", "view line", this.plot.surface.element);
    this.tools = [
      controls.alongMenu(array, "Along"),
      controls.partMenu(array),
      controls.chunksToggle(),
      controls.logToggle(),
      controls.zoomButtons(this.plot.controls),
    ];
  }

  /** @param {Layout} layout */
  update(layout) {
    const { along, index, isGiven } = (this.layout = layout);
    if (this.#opening.axis !== along) this.#open(along);
    if (!this.#opening.isDone) return;
    const { chunks, log } = store.state;
    const span = currentSpan(this.array.axes[along].length);
    const [part, marked] = [controls.currentPart(), isGiven[along]];
    this.plot.readout.track(marked ? [index[along]] : undefined);
    this.plot.show({ axis: along, index, span, part, chunks, log, marked });
  }

  /** Zooms in until the line is cheap, unless the URL says where to look. @param {number} axis */
  #open(axis) {
    const opening = (this.#opening = { axis, isDone: store.state.span !== undefined });
    if (opening.isDone) return;
    const { index, isGiven } = this.layout;
    this.plot.clear();
    void this.plot.latest.run(async (signal) => {
      const spans = await cheapOpening(
        [this.array.axes[axis].length],
        [isGiven[axis] ? index[axis] : 0],
        ([span]) => this.array.plan(this.#sel(span), signal),
      );
      opening.isDone = true;
      this.plot.latest.cancel();
      store.update(spans ? { span: spans[0], sel: store.state.sel } : {});
    });
  }

  /** @param {Span} span */
  #sel(span) {
    return select(this.layout.index, { [this.layout.along]: range(...covering(span)) });
  }

  selection() {
    const { length } = this.array.axes[this.layout.along];
    return this.#opening.isDone ? { sel: this.#sel(currentSpan(length)) } : undefined;
  }
}
