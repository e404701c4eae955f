// Raw values as numbers to plot. They may be rounded: text that is shown comes from JSON.

import { request, url } from "./api.js";

/** @import { Query } from "./types.js" */
/** @typedef {ArrayLike<number> & {byteLength: number}} Numbers */

/** What is plotted of a complex number. @type {Record<string, (re: number, im: number) => number>} */
export const PARTS = {
  magnitude: Math.hypot,
  phase: (re, im) => Math.atan2(im, re),
  real: (re) => re,
  imaginary: (_, im) => im,
};

/** @param {Float32Array | Float64Array} pairs @param {string} part */
function fromComplex(pairs, part) {
  const values = new Float64Array(pairs.length / 2);
  return values.map((_, n) => PARTS[part](pairs[2 * n], pairs[2 * n + 1]));
}

/** @type {Record<string, (bytes: ArrayBuffer, part: string) => Numbers>} */
const READERS = {
  bool: (bytes) => new Uint8Array(bytes),
  int8: (bytes) => new Int8Array(bytes),
  int16: (bytes) => new Int16Array(bytes),
  int32: (bytes) => new Int32Array(bytes),
  int64: (bytes) => Float64Array.from(new BigInt64Array(bytes), Number),
  uint8: (bytes) => new Uint8Array(bytes),
  uint16: (bytes) => new Uint16Array(bytes),
  uint32: (bytes) => new Uint32Array(bytes),
  uint64: (bytes) => Float64Array.from(new BigUint64Array(bytes), Number),
  float32: (bytes) => new Float32Array(bytes),
  float64: (bytes) => new Float64Array(bytes),
  complex64: (bytes, part) => fromComplex(new Float32Array(bytes), part),
  complex128: (bytes, part) => fromComplex(new Float64Array(bytes), part),
};

/** The server widens these, which loses nothing. */
const HALVES = ["float16", "bfloat16"];

/** @param {string} dtype */
export const isPlottable = (dtype) => dtype in READERS || HALVES.includes(dtype);

/** @param {string} dtype */
export const isComplex = (dtype) => dtype.startsWith("complex");

/** @param {string} dtype */
export const isReal = (dtype) => isPlottable(dtype) && !isComplex(dtype);

/**
 * @param {{path: string, dtype: string}} array
 * @param {Query} query @param {string} part @param {AbortSignal} signal
 */
export async function readNumbers({ path, dtype }, query, part, signal) {
  const cast = HALVES.includes(dtype) ? "float32" : undefined;
  const address = url("slice", path, { ...query, dtype: cast, format: "raw" });
  const response = await request(address, { signal });
  return READERS[response.headers.get("X-Array-Dtype") ?? dtype](
    await response.arrayBuffer(),
    part,
  );
}
