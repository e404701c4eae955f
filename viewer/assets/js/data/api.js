// Requests to the server. Every URL is relative to the page, so that a path prefix works.

/** @import { Query } from "./types.js" */

const ROOT = new URL(".", location.href);
const TOKEN_KEY = `hyperslab token ${ROOT.pathname}`;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** The token lasts as long as the tab, and is never part of the page's URL. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY) ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
};

/** @param {string} path */
export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** Leaves commas and colons readable. @param {Query} query */
export function encodeQuery(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text.replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}

/** @param {string} route @param {string} path @param {Query} [query] */
export function url(route, path, query = {}) {
  return new URL(`v1/${route}${path && "/"}${encodePath(path)}${encodeQuery(query)}`, ROOT).href;
}

/**
 * Throws an `ApiError` unless the answer is a success. A 401 also raises `unauthorized` on the window.
 * @param {string} address
 * @param {RequestInit} [options]
 */
export async function request(address, options = {}) {
  // A header is bytes, one to a character.
  const bearer = String.fromCharCode(...new TextEncoder().encode(token.get()));
  const headers = new Headers(bearer ? { Authorization: `Bearer ${bearer}` } : {});
  const response = await fetch(address, { ...options, headers }).catch((cause) => {
    throw options.signal?.aborted ? cause : new ApiError(0, "Check that it is still running.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const problem = await response.json().catch(() => null);
  throw new ApiError(response.status, problem?.detail ?? `It answered ${response.status}.`);
}

/**
 * @param {string} route @param {string} path @param {Query} query @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function getJson(route, path, query, signal) {
  return (await request(url(route, path, query), { signal })).json();
}
