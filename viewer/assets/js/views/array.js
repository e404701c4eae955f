// The page of an array: one of its views, the sliders, and the inspector beside them.

import { layoutOf, viewsOf } from "../layout.js";
import { arrayDetails, attributes, collectionDetails } from "../panels/details.js";
import { ExportPanel } from "../panels/export.js";
import { SelectionPanel } from "../panels/selection.js";
import { Sliders } from "../panels/sliders.js";
import { showSelection } from "../place.js";
import { store } from "../state.js";
import { button, fill, h, press } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { onKeys } from "../ui/keys.js";
import { notice, retryButton } from "../ui/status.js";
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

/** Says which axes lack the labels that they should have. @param {OpenArray} array */
function labelFailures({ axes }) {
  const lines = axes.flatMap(({ name, failure }) =>
    failure
      ? h("p", {}, `The labels of ${name} cannot be read, so it shows indices: ${failure}`)
      : [],
  );
  return lines.length > 0 ? [h("div", {}, ...lines), retryButton()] : [];
}

/** @param {OpenArray} array @param {AbortSignal} lifetime */
export function arrayPage(array, lifetime) {
  const { node } = array;
  const title = heading(array.path, node, `${format.shape(node.shape)} · ${array.dtype}`);
  const description = [arrayDetails(array), collectionDetails(node), attributes(node.attributes)];
  if (node.shape.includes(0)) {
    const empty = notice("This array is empty", `Its shape is ${format.shape(node.shape)}.`);
    return { main: [title, h("div", "view", h("div", "status", empty))], inspector: description };
  }

  const [toolbar, stage, viewPanel] = [h("div", "toolbar"), h("div", "stage"), h("div")];
  const banner = h("div", { className: "banner", role: "alert" });
  const names = viewsOf(array);
  const choose = names.map((view) => () => store.update({ view }));
  const tabs = names.map((name, n) => button(name[0].toUpperCase() + name.slice(1), choose[n]));
  title.append(h("div", { className: "tabs", role: "group", ariaLabel: "View" }, ...tabs));
  const stored = flagToggle("stored", "Stored", "Show the values as they are stored");
  stored.element.hidden =
    node.dtype === node.stored_dtype && !node.missing && !node.packing && !node.calendar;

  /** @type {{name: string, view: View, controller: AbortController} | undefined} */
  let current;
  const view = () => current?.view;
  /** What was typed stands until the view is moved. */
  function selection() {
    const shown = view()?.selection();
    return shown && { ...shown, sel: store.state.sel ?? shown.sel };
  }
  const sliders = new Sliders(array, view, lifetime);
  const selectionPanel = new SelectionPanel(array, view, lifetime, (sel, spans) =>
    store.update({ ...showSelection(array, layoutOf(array, store.state), spans), sel }),
  );
  const exportPanel = new ExportPanel(array, selection);

  function update() {
    const layout = layoutOf(array, store.state);
    if (current?.name !== layout.view) {
      current?.controller.abort();
      const controller = new AbortController();
      const signal = AbortSignal.any([lifetime, controller.signal]);
      const view = new VIEWS[layout.view](array, layout, signal);
      current = { name: layout.view, view, controller };
      fill(stage, view.element);
      fill(viewPanel, view.panel);
      fill(toolbar, ...view.tools.map((tool) => tool.element).toSpliced(1, 0, stored.element));
    }
    tabs.forEach((tab, n) => press(tab, names[n] === layout.view));
    for (const tool of [stored, ...current.view.tools]) tool.update?.(layout);
    sliders.update(layout);
    current.view.update(layout);
    const selected = selection();
    if (!selected) return;
    selectionPanel.update(selected.sel);
    exportPanel.update(selected);
  }

  stage.ariaBusy = "true";
  void array.labelled.then(() => {
    stage.ariaBusy = "false";
    fill(banner, ...labelFailures(array));
  });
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
    main: [title, toolbar, banner, stage, sliders.element],
    inspector: [viewPanel, selectionPanel.element, exportPanel.element, ...description],
  };
}
