// Where the chunks of one axis begin. Nothing is expanded for each chunk, so any length is quick.

/** @import { ChunkLengths, Span } from "./types.js" */

export class AxisGrid {
  /**
   * @param {ChunkLengths} lengths Of the chunks, or of the shards if there are subchunks.
   * @param {number[]} subchunks The subchunks' length at each level of sharding.
   * @param {number} extent
   */
  constructor(lengths, subchunks, extent) {
    const runs = Array.isArray(lengths) ? lengths : [[lengths, Math.ceil(extent / lengths)]];
    let start = 0;
    this.runs = runs.map((run) => {
      const [length, count] = Array.isArray(run) ? run : [run, 1];
      start += length * count;
      return { start: start - length * count, stop: start, length };
    });
    this.subchunks = subchunks;
    this.extent = extent;
  }

  /**
   * The chunk that holds an element. Subchunks count from their shard's corner.
   * @param {number} index
   * @param {number} [depth] 0 for the outer grid. The innermost by default.
   * @returns {Span}
   */
  chunkAt(index, depth = this.subchunks.length) {
    let [low, high] = [0, this.runs.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.runs[middle].stop > index) high = middle;
      else low = middle + 1;
    }
    let [start, stop] = [this.runs[low].start, this.extent];
    for (const length of [this.runs[low].length, ...this.subchunks.slice(0, depth)]) {
      start += Math.floor((index - start) / length) * length;
      stop = Math.min(stop, start + length);
    }
    return [start, stop];
  }

  /**
   * The boundaries strictly inside a span, or null if there are more than `most`.
   * @param {Span} span @param {number} most @param {number} [depth]
   */
  boundaries([low, high], most, depth) {
    const found = [];
    const end = Math.min(high, this.extent);
    for (let at = this.chunkAt(Math.floor(low), depth)[1]; at < end;) {
      if (found.push(at) > most) return null;
      at = this.chunkAt(at, depth)[1];
    }
    return found;
  }

  /** The length of the outer chunks, or the least and the greatest. */
  describe() {
    const lengths = this.runs.map((run) => run.length).sort((a, b) => a - b);
    return [...new Set([lengths.at(0), lengths.at(-1)])].join("–");
  }
}
