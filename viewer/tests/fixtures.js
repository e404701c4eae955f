// Writes the Zarr v3 arrays that the samples lack: huge, odd, damaged and hostile ones.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const MARKUP = "<img src=x onerror=alert(1)> #?%&'\"";
export const CROWD = 10_000;

function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

function group(path, attributes = {}) {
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

const counting = (length, Type = Float32Array) => Type.from({ length }, (_, n) => n);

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
      ["id", "|u1"],
      ["name", "|S3"],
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

export function crowd(root) {
  group(root);
  for (let n = 0; n < CROWD; n++) {
    array(join(root, `item${String(n).padStart(5, "0")}`), "uint8", [4, 4]);
  }
}

export function writeFixtures(root) {
  types(join(root, "types"));
  pyramid(join(root, "pyramid"));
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
