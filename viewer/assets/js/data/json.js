// JSON as the server wrote it. `JSON.parse` alone sorts names that are numbers, and rounds integers.

const STRING = /("[^"\\]*(?:\\.[^"\\]*)*")(:?)/g;

/** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
function revive(_, value, context) {
  if (/^-?\d{16,}$/.test(context?.source ?? "")) return BigInt(context?.source ?? 0);
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return new Map(Object.entries(value).map(([name, member]) => [name.slice(1), member]));
}

/** An object becomes a `Map` in the same order, and a long integer a `BigInt`. @param {string} text @returns {any} */
export function parseExactly(text) {
  // A letter before each name keeps it in its place.
  const marked = text.replace(STRING, (all, _, colon) => (colon ? `"k${all.slice(1)}` : all));
  return JSON.parse(marked, revive);
}
