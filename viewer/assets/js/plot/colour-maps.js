// The colour maps, under the names that the API's `cmap` gives them.

/** Evenly spaced samples of each. @type {Record<string, string>} */
export const COLOUR_MAPS = {
  viridis:
    "440154 481f70 443983 3b528b 31688e 287c8e 21918c 20a486 35b779 5cc863 8ed645 c8e020 fde725",
  magma:
    "000004 100b2d 2c115f 51127c 721f81 932b80 b73779 d8456c f1605d fb8761 feae77 fed799 fcfdbf",
  inferno:
    "000004 110a30 320a5e 57106e 781c6d 9a2865 bc3754 d84c3e ed6925 f98c0a fcb418 f4df53 fcffa4",
  plasma:
    "0d0887 3a049a 5c01a6 7e03a8 9c179e b52f8c cc4778 de5f65 ed7953 f89441 fdb22f fbd524 f0f921",
  turbo:
    "23171b 4b4ccb 3987f9 26bce1 2ee5ae 57fb7a 95fb51 d3e436 feb927 ff821d e54813 af1a06 900c00",
  gray: "000000 ffffff",
  RdBu_r: "053061 2166ac 4393c3 92c5de d1e5f0 f7f7f7 fddbc7 f4a582 d6604d b2182b 67001f",
};

export const DEFAULT_MAP = "viridis";

/** 256 opaque colours, as the pixels of an `ImageData`. @param {string} name */
export function palette(name) {
  const stops = COLOUR_MAPS[name].split(" ").map((hex) => parseInt(hex, 16));
  const channels = new Uint8ClampedArray(256 * 4).fill(255);
  for (let n = 0; n < 256; n++) {
    const place = (n / 255) * (stops.length - 1);
    const [below, above] = [stops[Math.floor(place)], stops[Math.ceil(place)]];
    [16, 8, 0].forEach((shift, channel) => {
      const [from, to] = [(below >> shift) & 255, (above >> shift) & 255];
      channels[4 * n + channel] = from + (to - from) * (place % 1);
    });
  }
  return new Uint32Array(channels.buffer);
}
