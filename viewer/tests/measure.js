// Measures how soon the viewer draws. `npm run measure`, with HYPERSLAB_BINARY set to a release build.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { array, crowd } from "./fixtures.js";
import { launch, serve, settled } from "./support.js";

const RUNS = 5;
const STEPS = 40;
const WINDOW = { viewport: { width: 1440, height: 900 } };

const noise = () => Float32Array.from({ length: 512 * 512 }, Math.random);

function chunk(path, index, values) {
  mkdirSync(join(path, "c", ...index.slice(0, -1).map(String)), { recursive: true });
  writeFileSync(join(path, "c", ...index.map(String)), values);
}

function writeData(folder) {
  // The huge array has stored chunks only around its middle, where it opens.
  array(join(folder, "huge"), "float32", [100_000, 100_000], { chunks: [512, 512] });
  for (let n = 0; n < 64; n++) chunk(join(folder, "huge"), [94 + (n >> 3), 94 + (n % 8)], noise());
  array(join(folder, "stack"), "float32", [8, 1024, 1024], { chunks: [1, 512, 512] });
  for (let n = 0; n < 32; n++) chunk(join(folder, "stack"), [n >> 2, (n >> 1) & 1, n & 1], noise());
  crowd(join(folder, "crowd"));
}

/** Runs in the page: notes when `selector` is there, with nothing loading, and has been painted. */
function noteFirstPicture(selector) {
  const frame = () => new Promise(requestAnimationFrame);
  const isReady = () =>
    document.querySelector(selector) && !document.querySelector("#main [aria-busy=true]");
  window.firstPicture = (async () => {
    while (!isReady()) await frame();
    await frame();
    return performance.now();
  })();
}

/** Runs in the page: from a key to the end of the frame that shows its plane. */
async function step(key) {
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key }));
  if (document.querySelector("#main [aria-busy=true]")) throw new Error("the plane was not cached");
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}

function report(name, times) {
  const sorted = times.toSorted((a, b) => a - b).map(Math.round);
  console.log(`${name}: median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms`);
}

const folder = mkdtempSync(join(tmpdir(), "hyperslab-measure-"));
writeData(folder);
const browser = await launch();
const drawn = "#main canvas[aria-label]";

for (const [name, source, fragment, selector] of [
  ["First picture, the demo's front page", "--demo", "", drawn],
  ["First picture, 100,000 x 100,000", `data=${folder}`, "#/data/huge", drawn],
  ["First rows, group of 10,000", `data=${folder}`, "#/data/crowd", "[aria-label=item00000]"],
]) {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    // A new server and a new profile each time, so that neither has cached anything.
    const [server, page] = [await serve([source]), await browser.newPage(WINDOW)];
    await page.addInitScript(noteFirstPicture, selector);
    await page.goto(server.url + fragment);
    times.push(await page.evaluate(() => window.firstPicture));
    await Promise.all([page.close(), server.stop()]);
  }
  report(name, times);
}

const server = await serve(["--demo", `data=${folder}`]);
for (const path of ["demo/climate.zarr/temperature", "data/stack"]) {
  const page = await browser.newPage(WINDOW);
  await page.goto(`${server.url}#/${path}?index=0`);
  for (let plane = 0; plane < 8; plane++) {
    await settled(page);
    if (plane < 7) await page.keyboard.press("]");
  }
  const times = [];
  for (let n = 0; n < STEPS; n++)
    times.push(await page.evaluate(step, Math.floor(n / 7) % 2 ? "]" : "["));
  report(`Step to a cached plane, ${path}`, times);
  await page.close();
}

await Promise.all([browser.close(), server.stop()]);
rmSync(folder, { recursive: true });
