// Keeps the colours of a picture in step with the values in view.

import { getJson } from "../data/api.js";
import { QUICK, weight } from "../data/cost.js";
import { isReal } from "../data/numbers.js";
import { ColourPanel } from "../panels/colour.js";
import { store } from "../state.js";
import { Colouring, Distribution } from "./colouring.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Tile } from "./tile.js" */

/** A new range colours every tile again, so it waits this long for a pan or zoom to rest. */
const REST_MS = 100;

export class ColourRange {
  distribution = new Distribution([], []);
  /** While planes are played, the range only widens, so that their colours stay comparable. */
  isPlaying = false;
  #timer = 0;

  /**
   * @param {OpenArray} array @param {AbortSignal} lifetime
   * @param {() => {tiles: Tile[], visible: Span[], sel: string | undefined}} inView
   * @param {() => void} changed
   */
  constructor(array, lifetime, inView, changed) {
    this.array = array;
    this.inView = inView;
    this.changed = changed;
    this.colouring = new Colouring(store.state, this.distribution, array.dtype);
    this.panel = new ColourPanel(lifetime, () => this.#full(lifetime));
    lifetime.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  /** Takes the range from what is in view now. */
  measure() {
    clearTimeout(this.#timer);
    this.panel.element.ariaBusy = "false";
    const [earlier, { tiles, visible }] = [this.distribution, this.inView()];
    this.distribution = new Distribution(tiles, visible);
    if (this.isPlaying) this.distribution.include(earlier);
    this.recolour();
  }

  measureAtRest() {
    clearTimeout(this.#timer);
    this.panel.element.ariaBusy = "true";
    this.#timer = setTimeout(() => this.measure(), REST_MS);
  }

  /** Follows the URL's choices. */
  recolour() {
    this.colouring = new Colouring(store.state, this.distribution, this.array.dtype);
    this.panel.show(this.distribution, this.colouring);
    this.changed();
  }

  /** The extremes in view. A picture may skip values, so they are the server's if that is quick. @param {AbortSignal} signal */
  async #full(signal) {
    this.measure();
    const [{ array }, { sel }, log] = [this, this.inView(), Boolean(store.state.log)];
    const drawn = this.distribution.full(log);
    const exact = async () =>
      isReal(array.dtype) && weight(await array.plan(sel, signal)) <= QUICK
        ? getJson("stats", array.path, array.query(sel), signal)
        : {};
    // The statistics' own panel reports a failure.
    const { min, max } = await exact().catch(() => ({}));
    /** @param {unknown} end @returns {end is number} */
    const isUsable = (end) => typeof end === "number" && (!log || end > 0);
    return min === max ? drawn : [min, max].map((end, n) => (isUsable(end) ? end : drawn[n]));
  }
}
