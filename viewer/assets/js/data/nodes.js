// Groups and arrays by path. The tree and the page share one request for each.

import { request, url } from "./api.js";
import { parseExactly } from "./json.js";

/** @import { ArrayNode, Child, GroupNode } from "./types.js" */

/** The server opens every child that it lists, so the page that is waited for is short. */
const FIRST_PAGE = 200;
const LATER_PAGE = 2000;
const KEEP_MS = 5000;

/** @type {Map<string, Promise<ArrayNode | GroupNode>>} */
const recent = new Map();
/** The next request for any node goes to the server. */
export const forgetNodes = () => recent.clear();

/** @param {string} parent @param {string} name */
export const join = (parent, name) => (parent ? `${parent}/${name}` : name);
/** @param {string} path */
export const parentOf = (path) => path.split("/").slice(0, -1).join("/");
/** @param {string} path */
export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {string} address */
async function read(address) {
  const text = await (await request(address)).text();
  const exact = parseExactly(text);
  return {
    ...JSON.parse(text),
    attributes: exact.get("attributes"),
    fill_value: exact.get("fill_value"),
  };
}

/** @param {string} path @returns {Promise<ArrayNode | GroupNode>} */
export function getNode(path) {
  let node = recent.get(path);
  if (!node) {
    node = read(url("nodes", path, { limit: FIRST_PAGE }));
    recent.set(path, node);
    const forget = () => recent.delete(path);
    node.then(() => setTimeout(forget, KEEP_MS), forget);
  }
  return node;
}

/** @param {string} path @param {string} cursor @returns {Promise<GroupNode>} */
export const getPage = (path, cursor) => read(url("nodes", path, { limit: LATER_PAGE, cursor }));

/** The node if it is a group that can be read. @param {string} path */
async function getGroup(path) {
  const node = await getNode(path).catch(() => null);
  return node?.kind === "group" ? node : null;
}

/** The largest array near the top, preferring one that makes an image. */
export async function findShowpiece() {
  const [depth, breadth] = [4, 8];
  /** @param {Child} child */
  const size = ({ shape = [] }) => shape.reduce((product, length) => product * length, 1);
  /** @type {(Child & {path: string})[]} */
  const arrays = [];
  const images = () => arrays.filter(({ shape = [] }) => shape.length >= 2);
  let paths = [""];
  for (let level = 0; level < depth && images().length === 0; level++) {
    const groups = await Promise.all(paths.map(getGroup));
    const found = paths.flatMap((path, n) =>
      (groups[n]?.children ?? []).map((child) => ({ ...child, path: join(path, child.name) })),
    );
    arrays.push(...found.filter((child) => child.kind === "array"));
    paths = found.flatMap((child) => (child.kind === "group" ? child.path : [])).slice(0, breadth);
  }
  return (images().length > 0 ? images() : arrays).sort((a, b) => size(b) - size(a)).at(0)?.path;
}
