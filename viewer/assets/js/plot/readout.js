// The exact value under the pointer, or at the place that was just picked. It is read
// from the array itself, whatever was drawn.

import { select } from "../data/selection.js";
import { facts, fill, h } from "../ui/dom.js";
import * as format from "../ui/format.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Point } from "./gestures.js" */

/** @param {OpenArray} array @param {number[]} index @param {number} [depth] */
const chunkShape = ({ axes }, index, depth) =>
  format.shape(
    axes.map(({ grid, length }, n) => {
      const [start, stop] = grid?.chunkAt(index[n], depth) ?? [0, length];
      return stop - start;
    }),
  );

export class Readout {
  element = h("div", { className: "readout", role: "tooltip", hidden: true });
  /** @type {{index: number[], withChunk: boolean} | undefined} */
  #wanted;
  #shownKey = "";
  #isReading = false;
  /** Where the mouse is. @type {Point | undefined} */
  pointer;
  /** Whether it belongs at the picked place while there is no pointer. */
  isResting = false;
  #pickedKey = "";

  /** @param {OpenArray} array @param {AbortSignal} lifetime */
  constructor(array, lifetime) {
    this.array = array;
    this.lifetime = lifetime;
  }

  /** @param {Point | undefined} point */
  hover(point) {
    this.pointer = point;
    if (point) this.isResting = false;
  }

  /** A new place brings the readout to it. @param {number[] | undefined} picked */
  track(picked) {
    const key = picked?.join() ?? "";
    if (key !== this.#pickedKey) this.isResting = picked !== undefined;
    this.#pickedKey = key;
  }

  hide() {
    this.#wanted = undefined;
    this.#shownKey = "";
    this.element.hidden = true;
  }

  /**
   * @param {number[]} index @param {boolean} withChunk @param {Point} point
   * @param {{width: number, height: number}} room
   */
  show(index, withChunk, point, room) {
    const beside =
      point.x > Math.max(room.width / 2, room.width - 340)
        ? `${point.x - 14}px - 100%`
        : `${point.x + 14}px`;
    const x = `clamp(0px, ${beside}, ${room.width}px - 100%)`;
    const y = point.y > room.height / 2 ? `${point.y - 14}px - 100%` : `${point.y + 14}px`;
    this.element.style.translate = `calc(${x}) calc(${y})`;
    this.#wanted = { index, withChunk };
    if (!this.#isReading) void this.#follow();
  }

  /** One request at a time, and a value appears only together with its own place. */
  async #follow() {
    const { array } = this;
    this.#isReading = true;
    this.element.ariaBusy = "true";
    while (this.#wanted && JSON.stringify(this.#wanted) !== this.#shownKey) {
      const { index, withChunk } = this.#wanted;
      this.#shownKey = JSON.stringify(this.#wanted);
      const [value, units] = await array.exact(select(index), this.lifetime).then(
        ([data]) => [
          format.exact(data, array.dtype),
          array.hasDates ? "" : format.symbol(array.units),
        ],
        (error) => ["", error.message],
      );
      // The pointer has left meanwhile.
      if (!this.#shownKey) continue;
      /** @type {[string, string | Node][]} */
      const places = array.axes.map((axis, n) => [
        axis.name,
        h("span", {}, format.label(axis, index[n]), h("code", {}, `[${index[n]}]`)),
      ]);
      if (withChunk) {
        places.push(["chunk", chunkShape(array, index)]);
        if (array.node.subchunk_shapes.length > 0)
          places.push(["shard", chunkShape(array, index, 0)]);
      }
      fill(this.element, h("p", {}, h("output", {}, value), " ", units), facts(places));
      this.element.hidden = false;
    }
    this.#isReading = false;
    this.element.ariaBusy = "false";
  }
}
