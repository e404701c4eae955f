// Writes the Zarr v3 arrays that the samples lack: huge, odd, damaged and hostile ones.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const MARKUP = "<img src=x onerror=alert(1)> #?%&'\"";
export const CROWD = 10_000;

export function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

export function group(path, attributes = {}) {
  put(join(path, "zarr.json"), JSON.stringify({ zarr_format: 3, node_type: "group", attributes }));
}

/** `values` are the first chunk. */
export function array(path, dtype, shape, { chunks = shape, values, ...rest } = {}) {
  const metadata = {
    zarr_format: 3,
    node_type: "array",
    shape,
    data_type: dtype,
    chunk_grid: { name: "regular", configuration: { chunk_shape: chunks } },
    chunk_key_encoding: { name: "default" },
    fill_value: 0,
    codecs: [{ name: "bytes", configuration: { endian: "little" } }],
    ...rest,
  };
  put(join(path, "zarr.json"), JSON.stringify(metadata));
  if (values) put(join(path, "c", ...shape.map(() => "0")), values);
}

export const counting = (length, Type = Float32Array) => Type.from({ length }, (_, n) => n);

function types(root) {
  array(join(root, "int64"), "int64", [2, 2], {
    values: BigInt64Array.of(2n ** 63n - 1n, -(2n ** 63n), 2n ** 53n + 1n, 7n),
  });
  array(join(root, "float16"), "float16", [2, 2], {
    values: Uint16Array.of(0x2e66, 0x8000, 0x7c00, 0x7e00),
  });
  array(join(root, "complex"), "complex64", [2, 2], {
    fill_value: [0, 0],
    values: Float32Array.of(3, 4, 0.1, -2, 0, 1, -1, 0),
  });
  array(join(root, "scalar"), "float64", [], { values: Float64Array.of(Math.PI) });
  array(join(root, "empty"), "int8", [0, 3], { chunks: [1, 3] });
  const records = {
    zarr_format: 2,
    shape: [2],
    chunks: [2],
    dtype: [
      ["2", "|u1"],
      ["1", "|S3"],
    ],
    compressor: null,
    filters: null,
    fill_value: null,
    order: "C",
  };
  put(join(root, "records/.zarray"), JSON.stringify(records));
  put(join(root, "records/0"), "\x01one\x02two");
}

/** Each level holds its own number, so that a picture tells which was read. */
function pyramid(root) {
  const datasets = [0, 1, 2].map((level) => {
    const [factor, side] = [8 ** level, 32_768 / 8 ** level];
    array(join(root, `s${level}`), "uint8", [side, side], {
      chunks: [256, 256],
      fill_value: level,
    });
    const coordinateTransformations = [{ type: "scale", scale: [factor, factor] }];
    return { path: `s${level}`, coordinateTransformations };
  });
  const axes = ["y", "x"].map((name) => ({ name, type: "space", unit: "nanometer" }));
  group(root, { ome: { version: "0.5", multiscales: [{ axes, datasets }] } });
}

/** A list of strings, in one chunk. */
function strings(path, texts, rest = {}) {
  const length = (count) => Buffer.from(Uint32Array.of(count).buffer);
  const parts = texts.flatMap((text) => [length(Buffer.byteLength(text)), Buffer.from(text)]);
  const values = Buffer.concat([length(texts.length), ...parts]);
  const codecs = [{ name: "vlen-utf8" }];
  array(path, "string", [texts.length], { fill_value: "", codecs, values, ...rest });
}

export function coordinate(root, name, labels, attributes = {}) {
  const values = Float64Array.from(labels);
  array(join(root, name), "float64", [labels.length], {
    values,
    attributes,
    dimension_names: [name],
  });
}

/** Planes of 4 by 6 along `time`, a chunk for each. `valueOf` gets a plane and an element. */
export function film(path, length, valueOf) {
  const dimension_names = ["time", "y", "x"];
  array(path, "float32", [length, 4, 6], { chunks: [1, 4, 6], dimension_names });
  for (let plane = 0; plane < length; plane++)
    put(
      join(path, `c/${plane}/0/0`),
      counting(24).map((n) => valueOf(plane, n)),
    );
}

function weather(root) {
  group(root);
  const days = { units: "days since 2019-11-15", calendar: "360_day" };
  coordinate(root, "time", [0, 1], days);
  coordinate(root, "lon", [0, 60, 120, 180, 240, 300], { units: "degrees_east" });
  coordinate(root, "lat", [-45, -15, 15, 45], { units: "degrees_north" });
  coordinate(root, "level", [200, 500, 850, 1000], { units: "hPa" });
  coordinate(root, "day", counting(1500), days);
  for (const [name, shape, dimension_names] of [
    ["turned", [2, 6, 4], ["time", "lon", "lat"]],
    ["section", [4, 6], ["level", "lon"]],
    ["daily", [1500], ["day"]],
  ]) {
    const values = counting(shape.reduce((a, b) => a * b)).map((n) => n - 5);
    const attributes = { units: "K", long_name: `The ${name} one` };
    array(join(root, name), "float32", shape, { values, dimension_names, attributes });
  }
  const values = Float64Array.of(0, 15.5, 16, NaN);
  array(join(root, "onset"), "float64", [2, 2], { values, attributes: days });
}

/** AnnData, whose genes have their symbols in a column. */
function cells(root) {
  const kind = (name, more) => ({ "encoding-type": name, "encoding-version": "0.2.0", ...more });
  group(root, kind("anndata"));
  for (const table of ["obs", "var"]) group(join(root, table), kind("dataframe", { _index: "id" }));
  strings(join(root, "obs/id"), ["+", "1.0", "=a"]);
  strings(join(root, "var/id"), ["ENSG01", "ENSG02", "ENSG03", "ENSG04"]);
  strings(join(root, "var/symbol"), ["CD40", "MS4A1", "CD4", "ACD"]);
  array(join(root, "X"), "float32", [3, 4], { values: counting(12) });
}

/** Two channels with names. Its second level lies a group deeper, and is coarser in z too. */
function stack(root) {
  const datasets = ["0/image", "1/image"].map((path, level) => {
    const factor = 4 ** level;
    group(join(root, String(level)));
    const shape = [2, 8 / factor, 4096 / factor, 4096 / factor];
    array(join(root, path), "uint8", shape, { chunks: [1, 1, 512, 512], fill_value: level });
    const scale = [1, factor, factor, factor];
    return { path, coordinateTransformations: [{ type: "scale", scale }] };
  });
  const space = ["z", "y", "x"].map((name) => ({ name, type: "space", unit: "micrometer" }));
  const axes = [{ name: "c", type: "channel" }, ...space];
  const omero = { channels: [{ label: "DAPI" }, { label: "GFP" }] };
  group(root, { ome: { version: "0.5", multiscales: [{ axes, datasets }], omero } });
}

function n5(root) {
  const attributes = (path, content) =>
    put(join(root, path, "attributes.json"), JSON.stringify(content));
  attributes("", { n5: "2.5.0" });
  for (const [name, factor] of [
    ["s0", 1],
    ["s1", 8],
  ]) {
    attributes(name, {
      dimensions: [8192 / factor, 8192 / factor],
      blockSize: [512, 512],
      dataType: "uint8",
      compression: { type: "raw" },
      downsamplingFactors: [factor, factor],
    });
  }
}

export const TEXTS = [
  ...Array.from({ length: 60 }, (_, n) => `one\ntwo\nthree ${n}`),
  "漢字".repeat(20),
  `${"long ".repeat(40)}end`,
];

export function crowd(root) {
  group(root);
  for (let n = 0; n < CROWD; n++) {
    array(join(root, `item${String(n).padStart(5, "0")}`), "uint8", [4, 4]);
  }
}

export function writeFixtures(root) {
  types(join(root, "types"));
  pyramid(join(root, "pyramid"));
  weather(join(root, "weather"));
  cells(join(root, "cells"));
  stack(join(root, "stack"));
  n5(join(root, "em.n5"));
  strings(join(root, "texts"), TEXTS);
  const attributes = { text: "1", number: 1, one: ["a, b"], two: ["a", "b"] };
  const values = counting(24, Float64Array).map((n) => 1e9 + n / 4);
  array(join(root, "billion"), "float64", [4, 6], { values, attributes });
  array(join(root, "huge"), "float32", [100_000, 100_000], { chunks: [512, 512], fill_value: 7 });
  array(join(root, "long"), "int32", [1e12], {
    chunks: [1000],
    values: counting(1000, Int32Array),
  });
  array(join(root, "damaged"), "float32", [8, 8], { values: "short" });
  array(join(root, "unsupported"), "uint8", [8], {
    codecs: [{ name: "bytes" }, { name: "quantum" }],
  });
  group(join(root, "nothing"));
  group(join(root, "south"));
  group(join(root, "south/inner"));
  const dimension_names = ["lat", "lon"];
  array(join(root, "south/inner/rows"), "float32", [6, 8], {
    values: counting(48),
    dimension_names,
  });
  array(join(root, "south/lat"), "float32", [6], {
    values: Float32Array.of(-50, -30, -10, 10, 30, 50),
    dimension_names: ["lat"],
  });
  array(join(root, MARKUP), "uint8", [2, 2], {
    values: counting(4, Uint8Array),
    dimension_names: [MARKUP, "x"],
    attributes: { [MARKUP]: MARKUP, long_name: MARKUP, units: MARKUP },
  });
}
