// Fetches the tiles of a view, cancels those that it has left, and says which to draw meanwhile.

import { readNumbers } from "../data/numbers.js";
import { Latest } from "../ui/status.js";
import { Tile } from "./tile.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Status } from "../ui/status.js" */
/** @import { TilePlace, Tiling } from "./tiling.js" */

const CACHE_BYTES = 384 * 2 ** 20;
/** How many tiles stay on screen behind those that are arriving. */
const MOST_SHOWN = 96;

export class TileLoader {
  /** What to draw, in order. @type {Tile[]} */
  shown = [];
  #shownPlane = "";
  /** Least recently used first. @type {Map<string, Tile>} */
  #cache = new Map();
  #cachedBytes = 0;
  /** @type {Map<string, {tile: Promise<Tile>, controller: AbortController}>} */
  #pending = new Map();
  #wanted = "";

  /** @param {OpenArray} array @param {Status} status @param {AbortSignal} lifetime @param {(isWhole: boolean) => void} changed */
  constructor(array, status, lifetime, changed) {
    this.array = array;
    this.changed = changed;
    this.latest = new Latest(status, lifetime);
    lifetime.addEventListener("abort", () => this.stop());
  }

  /** Ends every request and clears the picture. */
  stop() {
    this.latest.cancel();
    this.#cancelAllBut([]);
    [this.shown, this.#wanted] = [[], ""];
  }

  /** Whether the picture is still of another plane. @param {Tiling} tiling */
  lags({ planeKey }) {
    return this.shown.length > 0 && this.#shownPlane !== planeKey;
  }

  /** @param {Tiling} tiling */
  want(tiling) {
    /** @param {TilePlace[]} places */
    const areCached = (places) => places.every(({ key }) => this.#cache.has(key));
    const choices = tiling.sizes().map((size) => tiling.tiles(size));
    const places = choices.find(areCached) ?? tiling.tiles();
    const wanted = [tiling.planeKey, ...places.map(({ key }) => key).sort()].join();
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    this.#cancelAllBut(places);
    if (areCached(places)) {
      this.latest.cancel();
      this.#show(
        tiling,
        places.flatMap(({ key }) => this.#recall(key) ?? []),
      );
    } else {
      void this.latest.run((signal) =>
        this.#load(tiling, places, signal).catch((error) => {
          // The last picture must not pass for the plane that failed.
          if (!signal.aborted && this.#shownPlane !== tiling.planeKey) this.#show(tiling, []);
          throw error;
        }),
      );
    }
  }

  /** @param {Tiling} tiling @param {TilePlace[]} places @param {AbortSignal} signal */
  async #load(tiling, places, signal) {
    const { array } = this;
    const missing = places.filter(({ key }) => !this.#cache.has(key) && !this.#pending.has(key));
    if (missing.length > 0) {
      array.budget.admit(await array.plan(tiling.sel(missing), signal, tiling.level.path));
    }
    signal.throwIfAborted();
    /** @param {TilePlace} place */
    const get = async (place) => {
      const tile = this.#recall(place.key) ?? (await this.#fetch(tiling, place));
      signal.throwIfAborted();
      // Two planes are never mixed: another one replaces the picture only when it is whole.
      if (this.shown.length === 0 || this.#shownPlane === tiling.planeKey) {
        this.#show(
          tiling,
          [...this.shown.filter((t) => t !== tile), tile].slice(-MOST_SHOWN),
          false,
        );
      }
      return tile;
    };
    this.#show(tiling, await Promise.all(places.map(get)));
  }

  /** @param {Tiling} tiling @param {Tile[]} tiles */
  #show({ planeKey }, tiles, isWhole = true) {
    [this.shown, this.#shownPlane] = [tiles, planeKey];
    this.changed(isWhole);
  }

  /** @param {Tiling} tiling @param {TilePlace} place */
  #fetch(tiling, place) {
    const known = this.#pending.get(place.key);
    if (known) return known.tile;
    const controller = new AbortController();
    const { axes, part } = tiling.plane;
    const query = this.array.query(tiling.sel([place]));
    const tile = readNumbers(
      { path: tiling.level.path, dtype: this.array.dtype },
      query,
      part,
      controller.signal,
    )
      .then((values) => this.#keep(new Tile(place, values, axes[0] < axes[1])))
      .finally(() => controller.signal.aborted || this.#pending.delete(place.key));
    this.#pending.set(place.key, { tile, controller });
    return tile;
  }

  /** @param {TilePlace[]} places */
  #cancelAllBut(places) {
    for (const [key, { controller }] of this.#pending) {
      if (places.some((place) => place.key === key)) continue;
      controller.abort();
      this.#pending.delete(key);
    }
  }

  /** @param {string} key */
  #recall(key) {
    const tile = this.#cache.get(key);
    if (tile && this.#cache.delete(key)) this.#cache.set(key, tile);
    return tile;
  }

  /** @param {Tile} tile */
  #keep(tile) {
    this.#cachedBytes += tile.bytes - (this.#cache.get(tile.place.key)?.bytes ?? 0);
    this.#cache.set(tile.place.key, tile);
    for (const [key, { bytes }] of this.#cache) {
      if (this.#cachedBytes <= CACHE_BYTES) break;
      this.#cache.delete(key);
      this.#cachedBytes -= bytes;
    }
    return tile;
  }
}
