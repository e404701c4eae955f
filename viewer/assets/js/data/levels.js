// The coarser copies of an array, from the pyramid that the server describes.

/** @import { ArrayNode } from "./types.js" */

/**
 * Element `i` of a level begins at `offset + i * factor` in the array that was opened.
 * @typedef {object} Level
 * @property {string} path
 * @property {number[]} shape
 * @property {number[]} factors
 * @property {number[]} offsets
 */

/** The array itself, then its coarser copies. @param {string} path @param {ArrayNode} node @returns {Level[]} */
export function levelsOf(path, { shape, pyramid }) {
  const itself = { path, shape, factors: shape.map(() => 1), offsets: shape.map(() => 0) };
  const all = pyramid?.levels ?? [];
  const at = all.findIndex((level) => level.path === path);
  if (at < 0) return [itself];
  const { scale, translation } = all[at];
  const coarser = all.slice(at + 1).map((level) => {
    const factors = level.scale.map((size, n) => size / scale[n]);
    // A translation places the middle of the first element. Many writers give none, and align corners.
    const offsets = factors.map((factor, n) => {
      const shift = (level.translation[n] - translation[n]) / scale[n];
      return shift && shift + (1 - factor) / 2;
    });
    return { path: level.path, shape: level.shape, factors, offsets };
  });
  /** @param {Level} level */
  const isUsable = (level) => !level.shape.includes(0) && level.factors.every((n) => n > 0);
  return [itself, ...coarser.filter(isUsable)];
}

/**
 * The axes beside a plane's on which a level merges elements, so that it has no such plane.
 * @param {Level} level @param {number[]} plane
 */
export const blendedAxes = ({ factors }, plane) =>
  [...factors.keys()].filter((n) => !plane.includes(n) && Math.abs(factors[n] - 1) > 1e-3);
