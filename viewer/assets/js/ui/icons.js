// Line icons on a grid of 16.

const PATHS = {
  array: "M2.5 2.5h11v11h-11zM2.5 8h11M8 2.5v11",
  chevron: "M6 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  group: "M1.5 3.5h4.5l1.5 1.5h7v8h-13z",
  help: "M5.5 5.75a2.5 2.5 0 1 1 3.7 2.2c-.8.45-1.2.9-1.2 1.8M8 12.5v.1",
  key: "M8 8a3 3 0 1 0-6 0 3 3 0 0 0 6 0h6.5v2.5M11.5 8v2",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  minus: "M3.5 8h9",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  plus: "M3.5 8h9M8 3.5v9",
  swap: "M3 5.5h10l-2.5-2.5M13 10.5H3l2.5 2.5",
  theme: "M13.5 9.5a5.75 5.75 0 1 1-7-7 4.8 4.8 0 0 0 7 7z",
  unreadable: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `glyph glyph-${name}`);
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
