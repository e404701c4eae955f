// Builds elements. A string is always text, so that nothing from a file can become markup.

import { icon } from "./icons.js";

/** @typedef {Node | string | false | null | undefined} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] Or only its classes.
 * @param {Content[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return fill(element, ...children);
}

/** @template {Element} E @param {E} element @param {Content[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
  return element;
}

/** An element of the page's own markup. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} label @param {() => void} onclick @param {string} [className] */
export const button = (label, onclick, className = "") =>
  h("button", { type: "button", onclick, className }, label);

/** @param {Parameters<typeof icon>[0]} name @param {string} label @param {() => void} onclick */
export const iconButton = (name, label, onclick) =>
  h(
    "button",
    { type: "button", className: "icon", title: label, ariaLabel: label, onclick },
    icon(name),
  );

/** @param {HTMLElement} toggle @param {boolean | undefined} isOn */
export function press(toggle, isOn) {
  toggle.ariaPressed = String(Boolean(isOn));
}

/**
 * @param {string} label
 * @param {string[]} names What is shown. Each is also its value, unless `values` are given.
 * @param {(value: string) => void} choose
 * @param {(string | number)[]} [values]
 */
export function menu(label, names, choose, values = names) {
  const options = names.map((name, n) => h("option", { value: String(values[n]) }, name));
  const select = h("select", { ariaLabel: label }, ...options);
  select.onchange = () => choose(select.value);
  return select;
}

/** @param {string} title @param {Content[]} children */
export const section = (title, ...children) =>
  h("section", { ariaLabel: title }, h("h2", {}, title), ...children);

/** Names and values. A pair with no value is left out. @param {[string, Content][]} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    "facts",
    ...pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
