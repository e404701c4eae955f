// Shows the node that the URL names.

import { OpenArray } from "./data/array.js";
import { findShowpiece, getNode } from "./data/nodes.js";
import { setUpChrome, showDrawer, showPath } from "./panels/chrome.js";
import { Tree } from "./panels/tree.js";
import { store } from "./state.js";
import { byId, fill } from "./ui/dom.js";
import { Status } from "./ui/status.js";
import { arrayPage } from "./views/array.js";
import { groupPage } from "./views/group.js";

const tree = new Tree(byId("sources"));
const status = new Status();
let shown = { key: "", controller: new AbortController() };
/** @type {OpenArray | undefined} */
let array;

async function show() {
  const { path, stored = false } = store.state;
  shown.controller.abort();
  shown = { key: `${stored} ${path}`, controller: new AbortController() };
  const { signal } = shown.controller;
  array = undefined;
  showPath(path);
  void tree.reveal(path);
  status.loading();
  fill(byId("main"), status.element);
  fill(byId("inspector"));
  try {
    const node = await getNode(path);
    if (signal.aborted) return;
    const opened = node.kind === "array" ? new OpenArray(path, node, stored, signal) : node;
    const page =
      opened instanceof OpenArray
        ? arrayPage((array = opened), signal)
        : groupPage(path, opened, signal);
    status.ready();
    fill(byId("main"), ...page.main);
    fill(byId("inspector"), ...page.inspector);
    if (node.kind === "array") showDrawer(false);
  } catch (error) {
    if (!signal.aborted) status.fail(error);
  }
}

setUpChrome(tree.filter);
addEventListener("retry", () => {
  if (status.phase === "failed" || array?.axes.some((axis) => axis.failure)) void show();
});
store.addEventListener("change", () => {
  const { path, stored = false } = store.state;
  if (shown.key !== `${stored} ${path}`) void show();
});
if (location.hash) {
  void show();
} else {
  status.loading();
  fill(byId("main"), status.element);
  const path = await findShowpiece();
  if (!shown.key) {
    // With nothing found the URL stays bare, so that the reload after a token is entered looks again.
    if (path) store.update({ path });
    else void show();
  }
}
