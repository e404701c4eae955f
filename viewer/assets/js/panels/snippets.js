// A selection as code to paste elsewhere. None of it holds the token.

import { token, url } from "../data/api.js";
import { nameOf } from "../data/nodes.js";
import { isReal } from "../data/numbers.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Query } from "../data/types.js" */

/** The formats that an array's values have. @param {OpenArray} array @param {boolean} isPicture */
export function formatsOf({ dtype, node }, isPicture) {
  const isFixed = dtype !== "string" && dtype !== "bytes";
  const offered = {
    npy: isFixed,
    netcdf: isReal(dtype),
    csv: true,
    json: true,
    arrow: true,
    raw: isFixed,
    png: isPicture && isReal(dtype),
    npz: node.sparse,
  };
  return Object.entries(offered).flatMap(([name, isOffered]) => (isOffered ? name : []));
}

/** @param {OpenArray} array @param {import("../views/controls.js").Selection} selection @param {string} format @returns {Query} */
export const queryFor = (array, { sel, png }, format) => ({
  ...array.query(sel),
  ...(format === "png" && png),
  sparse: format === "npz" ? "true" : undefined,
  dtype: format === "npy" && array.dtype === "bfloat16" ? "float32" : undefined,
  format,
});

/** Safe in a shell and on any disk. @param {string} path @param {string} format */
export const fileName = (path, format) =>
  `${nameOf(path).replace(/^[^\p{L}\p{N}]|[^\p{L}\p{N}._-]/gu, "_")}.${format === "netcdf" ? "nc" : format}`;

/** @typedef {(array: OpenArray, address: (format: string) => string, format: string) => string} Snippet */

/** @type {Record<string, Snippet>} */
export const SNIPPETS = {
  curl(array, address, format) {
    const header = token.get() && ` -H "Authorization: Bearer $HYPERSLAB_TOKEN"`;
    const quoted = `'${address(format).replaceAll("'", "%27")}'`;
    return `curl --fail${header} -o ${fileName(array.path, format)} ${quoted}`;
  },

  Python(array, address) {
    const isNumpy = formatsOf(array, false).includes("npy");
    const headers =
      token.get() && `, headers={"Authorization": "Bearer " + os.environ["HYPERSLAB_TOKEN"]}`;
    return [
      `import ${[isNumpy && "io", headers && "os", isNumpy && "numpy", "requests"].filter(Boolean).join(", ")}`,
      "",
      `url = ${JSON.stringify(address(isNumpy ? "npy" : "json"))}`,
      `response = requests.get(url${headers})`,
      "response.raise_for_status()",
      `values = ${isNumpy ? "numpy.load(io.BytesIO(response.content))" : 'response.json()["data"]'}`,
    ].join("\n");
  },

  JavaScript(_, address) {
    const headers = token.get() && ", { headers: { Authorization: `Bearer ${token}` } }";
    return [
      `const url = ${JSON.stringify(address("json"))};`,
      `const response = await fetch(url${headers});`,
      "if (!response.ok) throw new Error((await response.json()).detail);",
      "const { shape, dtype, data } = await response.json();",
    ].join("\n");
  },

  "Zarr URL": (array) => url("zarr", array.path),
};
