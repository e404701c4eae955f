// Draws a plane: its tiles, the chunk grid over them, the picked point and the colour bar.

import { Scale } from "../plot/scale.js";
import { snap, strokeLines } from "../plot/surface.js";
import { valueTicks } from "../plot/ticks.js";

/** @import { Axis } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Frame } from "../plot/frame.js" */
/** @import { Ink } from "../plot/surface.js" */
/** @import { Colouring } from "./colouring.js" */
/** @import { Tile } from "./tile.js" */

/** Boundaries that are closer than this many pixels would hide the picture. */
const DENSEST = 5;

/** @param {Frame} frame @param {Span[]} spans @returns {[number, number, number, number]} */
function rectangle({ x, y }, [across, down]) {
  const [left, right] = across.map((edge) => snap(x.to(edge)));
  const [first, last] = down.map((edge) => snap(y.to(edge)));
  return [left, first, right - left, last - first];
}

/**
 * @param {CanvasRenderingContext2D} context @param {Frame} frame
 * @param {Tile[]} tiles @param {Colouring} colouring
 */
export function drawTiles(context, frame, tiles, colouring) {
  context.imageSmoothingEnabled = false;
  for (const tile of tiles) {
    const [left, first, width, height] = rectangle(frame, tile.place.covers);
    context.save();
    context.transform(width, 0, 0, height, left, first);
    context.clearRect(0, 0, 1, 1);
    context.drawImage(tile.picture(colouring), 0, 0, 1, 1);
    context.restore();
  }
}

/**
 * The lines between chunks, or null if they are too dense to draw.
 * @param {Frame} frame @param {Axis[]} axes Across and down. @param {number} [depth] 0 for shards.
 */
export function gridLines({ x, y, left, right, top, bottom }, axes, depth) {
  const [across, down] = [x, y].map((scale, n) =>
    axes[n].grid
      ?.boundaries(scale.domain, scale.pixels / DENSEST, depth)
      ?.map((at) => scale.to(at)),
  );
  if (!across && !down) return null;
  return [
    ...(across ?? []).map((pixel) => [pixel, top, pixel, bottom]),
    ...(down ?? []).map((pixel) => [left, pixel, right, pixel]),
  ];
}

/**
 * White on a dark edge shows on any colour. Shards are bolder than the chunks inside them.
 * @param {CanvasRenderingContext2D} context @param {Frame} frame @param {Axis[]} axes
 * @param {number[] | undefined} pointed The element under the pointer, whose chunk is lit.
 */
export function drawGrid(context, frame, axes, pointed) {
  const lit = pointed && axes.flatMap(({ grid }, n) => (grid ? [grid.chunkAt(pointed[n])] : []));
  context.fillStyle = "#ffffff30";
  if (lit?.length === 2) context.fillRect(...rectangle(frame, lit));
  const isSharded = axes.some(({ grid }) => grid?.subchunks.length);
  if (isSharded) {
    const inner = gridLines(frame, axes) ?? [];
    strokeLines(context, "#00000020", inner, 3);
    strokeLines(context, "#ffffff70", inner);
  }
  const [outer, width] = [gridLines(frame, axes, 0) ?? [], isSharded ? 2 : 1];
  strokeLines(context, "#00000050", outer, width + 2);
  strokeLines(context, "#ffffff", outer, width);
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {number[]} element */
export function drawMarker(context, { x, y }, [column, row]) {
  context.beginPath();
  context.arc(x.to(column + 0.5), y.to(row + 0.5), 6, 0, 2 * Math.PI);
  for (const style of [
    { strokeStyle: "#000000b0", lineWidth: 4.5 },
    { strokeStyle: "#ffffff", lineWidth: 2 },
  ]) {
    Object.assign(context, style).stroke();
  }
}

/**
 * @param {CanvasRenderingContext2D} context @param {Ink} ink @param {Frame} frame
 * @param {Colouring} colouring @param {string} title
 */
export function drawColourBar(context, ink, frame, colouring, title) {
  const [left, width] = [frame.right + 14, 10];
  const [middle, half] = [(frame.top + frame.bottom) / 2, Math.max(frame.y.pixels, 100) / 2];
  const scale = new Scale(
    colouring.scale.domain,
    [middle + half, middle - half],
    colouring.scale.log,
  );
  const gradient = context.createLinearGradient(0, middle + half, 0, middle - half);
  for (let stop = 0; stop <= 64; stop++) {
    const value = colouring.scale.from((stop / 64) * colouring.scale.pixels);
    gradient.addColorStop(stop / 64, colouring.css(value));
  }
  context.fillStyle = gradient;
  context.fillRect(left, middle - half, width, 2 * half);
  frame.drawUprightAxis(context, ink, valueTicks(scale, 50), title, left + width, 1);
}
