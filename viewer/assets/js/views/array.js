// The page of an array: one of its views, the sliders, and the inspector beside them.

import { layoutOf, viewsOf } from "../layout.js";
import { arrayDetails, attributes } from "../panels/details.js";
import { SelectionPanel } from "../panels/selection.js";
import { Sliders } from "../panels/sliders.js";
import { store } from "../state.js";
import { button, fill, h, press } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { onKeys } from "../ui/keys.js";
import { notice } from "../ui/status.js";
import { flagToggle, toggleFlag } from "./controls.js";
import { heading } from "./heading.js";
import { ImageView } from "./image.js";
import { LineView } from "./line.js";
import { TableView } from "./table.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Layout } from "../layout.js" */
/** @import { View } from "./controls.js" */

/** @type {Record<string, new (array: OpenArray, layout: Layout, lifetime: AbortSignal) => View>} */
const VIEWS = { image: ImageView, line: LineView, table: TableView };

/** Attributes with which decoded values differ from stored ones. */
const DECODING = ["scale_factor", "add_offset", "_FillValue", "missing_value"];

/** @param {OpenArray} array @param {AbortSignal} lifetime */
export function arrayPage(array, lifetime) {
  const { node } = array;
  const title = heading(array.path, node, `${format.shape(node.shape)} · ${array.dtype}`);
  const description = [arrayDetails(array), attributes(node.attributes)];
  if (node.shape.includes(0)) {
    const empty = notice("This array is empty", `Its shape is ${format.shape(node.shape)}.`);
    return { main: [title, h("div", "view", h("div", "status", empty))], inspector: description };
  }

  const [toolbar, stage, viewPanel] = [h("div", "toolbar"), h("div", "stage"), h("div")];
  const names = viewsOf(array);
  const choose = names.map((view) => () => store.update({ view }));
  const tabs = names.map((name, n) => button(name[0].toUpperCase() + name.slice(1), choose[n]));
  title.append(h("div", { className: "tabs", role: "group", ariaLabel: "View" }, ...tabs));
  const stored = flagToggle("stored", "Stored", "Show the values before unpacking and masking");
  stored.element.hidden =
    node.dtype === node.stored_dtype && !DECODING.some((name) => name in node.attributes);

  /** @type {{name: string, view: View, controller: AbortController} | undefined} */
  let current;
  const sliders = new Sliders(array, () => current?.view, lifetime);
  const selection = new SelectionPanel(array, () => current?.view, lifetime);

  function update() {
    const layout = layoutOf(array, store.state);
    if (current?.name !== layout.view) {
      current?.controller.abort();
      const controller = new AbortController();
      const view = new VIEWS[layout.view](
        array,
        layout,
        AbortSignal.any([lifetime, controller.signal]),
      );
      current = { name: layout.view, view, controller };
      fill(stage, view.element);
      fill(viewPanel, view.panel);
      fill(toolbar, ...view.tools.map((tool) => tool.element).toSpliced(1, 0, stored.element));
    }
    tabs.forEach((tab, n) => press(tab, names[n] === layout.view));
    for (const tool of [stored, ...current.view.tools]) tool.update?.(layout);
    sliders.update(layout);
    current.view.update(layout);
    selection.update();
  }

  stage.ariaBusy = "true";
  void array.labelled.then(() => (stage.ariaBusy = "false"));
  store.addEventListener("change", update, { signal: lifetime });
  array.addEventListener("labels", update, { signal: lifetime });
  const keys = {
    ...Object.fromEntries(choose.map((action, n) => [n + 1, action])),
    c: () => toggleFlag("chunks"),
    l: () => toggleFlag("log"),
  };
  onKeys(document.body, keys, lifetime);
  update();
  return {
    main: [title, toolbar, stage, sliders.element],
    inspector: [viewPanel, selection.element, ...description],
  };
}
