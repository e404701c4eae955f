// What a picture leaves out of the plane that it stands for.

import { blendedAxes } from "../data/levels.js";
import { clamp, covering } from "../data/selection.js";
import * as format from "../ui/format.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Tiling } from "./tiling.js" */

/** @param {OpenArray} array @param {Tiling} tiling */
export function tilingNotes({ path, node, axes }, { level, steps, plane, index }) {
  const blends = blendedAxes(level, plane.axes).map((n) => {
    const start = level.offsets[n] + index[n] * level.factors[n];
    const [low, high] = covering([start, start + level.factors[n]]);
    const [first, last] = [low, high - 1].map((at) => clamp(at, 0, axes[n].length - 1));
    return `Blends ${axes[n].name} [${first}] to [${last}]`;
  });
  return [
    level.path !== path && `Level ${level.path.slice(`${node.pyramid?.path}/`.length)}`,
    ...blends,
    steps.some((step) => step > 1) && `One value in ${format.shape(steps.toReversed())}`,
  ];
}
