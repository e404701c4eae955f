// The colour maps. They are the server's, so that a PNG has the colours of the screen.

/** RGB bytes in base64, by name and by the number of colours. @type {Record<string, Record<number, string>>} */
const PALETTES = await (await fetch("assets/colour-maps.json")).json();

export const COLOUR_MAPS = Object.keys(PALETTES).flatMap((name) => [name, `${name}_r`]);
export const DEFAULT_MAP = "viridis";

/** Opaque colours, as the pixels of an `ImageData`. @param {string} name @param {255 | 256} levels */
export function palette(name, levels) {
  const bytes = atob(PALETTES[name.replace(/_r$/, "")][levels]);
  const channels = Uint8Array.from({ length: 4 * levels }, (_, n) =>
    n % 4 === 3 ? 255 : bytes.charCodeAt(n - (n >> 2)),
  );
  const colours = new Uint32Array(channels.buffer);
  return name.endsWith("_r") ? colours.reverse() : colours;
}
