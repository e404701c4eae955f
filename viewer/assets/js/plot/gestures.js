// Drags, wheels, pinches and keys on a plot, as moves and picks.

import { onKeys } from "../ui/keys.js";

/** @import { Surface } from "./surface.js" */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{anchor: Point, shift: Point, zoom: number}} Move */

/**
 * @typedef {object} Handlers
 * @property {(move: Move) => void} move
 * @property {() => void} fit
 * @property {(point: Point) => void} pick
 * @property {(point: Point | undefined) => void} hover
 */

/** A press that travels less than this is a click. */
const SLOP = 4;
const STILL = { x: 0, y: 0 };

/** @param {Surface} surface @param {Handlers} on */
export function watchGestures(surface, on) {
  const { canvas } = surface;
  /** @type {Map<number, Point>} */
  const pressed = new Map();
  let isDrag = false;
  /** @param {MouseEvent} event */
  const pointOf = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    // The middle of the pixel, which is what decides its colour.
    return { x: Math.floor(event.clientX - left) + 0.5, y: Math.floor(event.clientY - top) + 0.5 };
  };
  /** @param {Point} a @param {Point} b */
  const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

  /** A finger does not hover: what it taps is picked. @param {PointerEvent} event @param {Point} point */
  const hover = (event, point) => on.hover(event.pointerType === "touch" ? undefined : point);

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    isDrag = pressed.set(event.pointerId, pointOf(event)).size > 1;
  };
  canvas.onpointermove = (event) => {
    const [from, to] = [pressed.get(event.pointerId), pointOf(event)];
    if (!from) return hover(event, to);
    isDrag ||= distance(from, to) > SLOP;
    if (!isDrag) return;
    pressed.set(event.pointerId, to);
    const other = [...pressed.values()].find((point) => point !== to);
    const zoom = other ? (distance(to, other) + 1) / (distance(from, other) + 1) : 1;
    const shift = other ? STILL : { x: to.x - from.x, y: to.y - from.y };
    on.move({ anchor: other ?? to, shift, zoom });
    on.hover(undefined);
  };
  canvas.onpointerup = (event) => {
    if (pressed.delete(event.pointerId) && !isDrag) on.pick(pointOf(event));
  };
  canvas.onpointercancel = (event) => pressed.delete(event.pointerId);
  canvas.onpointerleave = canvas.onblur = () => on.hover(undefined);
  canvas.onwheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    // A pinch on a trackpad arrives as a small turn of the wheel with Ctrl held.
    const zoom = Math.exp(-Math.max(-1, Math.min(1, pixels / (event.ctrlKey ? 100 : 400))));
    on.move({ anchor: pointOf(event), shift: STILL, zoom });
    on.hover(pointOf(event));
  };

  const middle = () => ({ x: surface.width / 2, y: surface.height / 2 });
  /** @param {number} x @param {number} y */
  const pan = (x, y) => () => on.move({ anchor: middle(), shift: { x, y }, zoom: 1 });
  /** @param {number} factor */
  const zoom = (factor) => () => on.move({ anchor: middle(), shift: STILL, zoom: factor });
  const stride = 60;
  const controls = { zoomIn: zoom(2), zoomOut: zoom(1 / 2), fit: on.fit };
  onKeys(canvas, {
    ArrowLeft: pan(stride, 0),
    ArrowRight: pan(-stride, 0),
    ArrowUp: pan(0, stride),
    ArrowDown: pan(0, -stride),
    "+": controls.zoomIn,
    "=": controls.zoomIn,
    "-": controls.zoomOut,
    0: controls.fit,
    Enter: () => on.pick(middle()),
  });
  return controls;
}
