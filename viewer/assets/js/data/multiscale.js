// OME-Zarr multiscales: the coarser copies of an array, and the physical size of its elements.

import { evenLabels } from "./labels.js";
import { getNode, join, nameOf, parentOf } from "./nodes.js";

/** @import { ArrayNode, GroupNode } from "./types.js" */

/**
 * Element `i` of a level begins at `offset + i * factor` in the array that was opened.
 * @typedef {object} Level
 * @property {string} path
 * @property {string} dtype
 * @property {number[]} shape
 * @property {number[]} factors
 * @property {number[]} offsets
 */

/** @type {Record<string, string>} */
const SYMBOLS = { micrometer: "µm", nanometer: "nm", millimeter: "mm", second: "s" };

/** @param {unknown} value @returns {any[]} */
const list = (value) => (Array.isArray(value) ? value.filter((item) => item !== null) : []);

/** @param {GroupNode | null} group */
const multiscales = (group) => list((group?.attributes.ome ?? group?.attributes)?.multiscales);

/** The name of the finest level, if the group is a multiscale image. @param {GroupNode} group */
export function finestLevel(group) {
  const path = list(multiscales(group)[0]?.datasets)[0]?.path;
  return typeof path === "string" ? path : undefined;
}

/**
 * @param {any} owner @param {"scale" | "translation"} type @param {number} rank
 * @returns {number[] | undefined}
 */
function transform(owner, type, rank) {
  const values = list(list(owner.coordinateTransformations).find((t) => t.type === type)?.[type]);
  const isValid = values.every((n) => Number.isFinite(n) && (type !== "scale" || n > 0));
  return isValid && values.length === rank ? values : undefined;
}

/** @param {string} path @param {ArrayNode} node @param {GroupNode | null} parent */
export async function readMultiscale(path, node, parent) {
  const rank = node.shape.length;
  /** @param {any} dataset */
  const isOwn = (dataset) => dataset.path === nameOf(path);
  const image = multiscales(parent).find(({ datasets }) => list(datasets).some(isOwn));
  if (!image) return undefined;
  const datasets = list(image.datasets);
  const own = datasets.findIndex(isOwn);
  const scale = transform(datasets[own], "scale", rank);
  const shift = transform(datasets[own], "translation", rank);

  /** @param {any} dataset @returns {Promise<Level[]>} */
  async function open(dataset) {
    const levelPath = join(parentOf(path), String(dataset.path));
    const level = await getNode(levelPath).catch(() => null);
    const fits = level?.kind === "array" && level.shape.length === rank;
    if (!fits || level.dtype !== node.dtype || level.shape.includes(0)) return [];
    const levelScale = transform(dataset, "scale", rank);
    const levelShift = transform(dataset, "translation", rank);
    const factors = node.shape.map((length, n) =>
      scale && levelScale ? levelScale[n] / scale[n] : length / level.shape[n],
    );
    // A translation places the middle of the first element.
    const offsets = factors.map((factor, n) =>
      scale && levelShift ? (levelShift[n] - (shift?.[n] ?? 0)) / scale[n] + (1 - factor) / 2 : 0,
    );
    return [{ path: levelPath, dtype: level.dtype, shape: level.shape, factors, offsets }];
  }

  const [outerScale, outerShift] = [
    transform(image, "scale", rank),
    transform(image, "translation", rank),
  ];
  const axes = node.shape.map((_, n) => {
    const { name, unit, type } = list(image.axes)[n] ?? {};
    const stretch = outerScale?.[n] ?? 1;
    const step = (scale?.[n] ?? 1) * stretch;
    const start = (shift?.[n] ?? 0) * stretch + (outerShift?.[n] ?? 0);
    return {
      name: typeof name === "string" ? name : undefined,
      labels: typeof unit === "string" ? evenLabels(start, step, SYMBOLS[unit] ?? unit) : undefined,
      spacing: type === "space" ? step : undefined,
    };
  });
  return { axes, levels: (await Promise.all(datasets.slice(own + 1).map(open))).flat() };
}
