// The bar at the top of the page, and the dialogs that it opens.

import { token } from "../data/api.js";
import { link } from "../state.js";
import { byId, fill, h, iconButton } from "../ui/dom.js";
import { onKeys } from "../ui/keys.js";

const THEME_KEY = "hyperslab theme";

/** @param {string} id */
const dialog = (id) => /** @type {HTMLDialogElement} */ (byId(id));

/** The system's theme, unless another has been chosen. */
function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const systemTheme = () => (system.matches ? "dark" : "light");
  function apply() {
    dataset.theme = localStorage.getItem(THEME_KEY) ?? systemTheme();
    dispatchEvent(new Event("theme"));
  }
  system.onchange = apply;
  apply();
  return () => {
    const theme = dataset.theme === "dark" ? "light" : "dark";
    if (theme === systemTheme()) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, theme);
    apply();
  };
}

function setUpToken() {
  const input = /** @type {HTMLInputElement} */ (byId("token-input"));
  byId("token-form").onsubmit = () => {
    token.set(input.value.trim());
    location.reload();
  };
  byId("token-cancel").onclick = () => dialog("token").close();
  /** @param {boolean} isRefused */
  function ask(isRefused) {
    byId("token-refused").hidden = !isRefused;
    if (!dialog("token").open) dialog("token").showModal();
  }
  addEventListener("unauthorized", () => ask(token.get() !== ""));
  return () => ask(false);
}

/** In a narrow window the tree is a drawer. @param {boolean} [isOpen] */
export const showDrawer = (isOpen) => document.body.classList.toggle("drawer-open", isOpen);

/** @param {HTMLInputElement} filter */
export function setUpChrome(filter) {
  const showHelp = () => dialog("help").showModal();
  fill(
    byId("drawer-toggle"),
    iconButton("menu", "Show the tree", () => showDrawer()),
  );
  byId("backdrop").onclick = () => showDrawer(false);
  byId("actions").append(
    iconButton("key", "Enter a token", setUpToken()),
    iconButton("theme", "Switch between light and dark", setUpTheme()),
    iconButton("help", "Keyboard shortcuts", showHelp),
  );
  onKeys(document.body, {
    "?": showHelp,
    Escape: () => showDrawer(false),
    "/"() {
      showDrawer(true);
      filter.select();
    },
  });
}

/** @param {string} path */
export function showPath(path) {
  const names = path ? path.split("/") : [];
  const crumbs = names.map((name, n) =>
    h("a", { href: link({ path: names.slice(0, n + 1).join("/") }) }, name),
  );
  fill(byId("path"), ...crumbs);
  document.title = [names.at(-1), "hyperslab"].filter(Boolean).join(" · ");
}
