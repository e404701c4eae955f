// The image: its values, colours, axes, tiles and chunks.

import assert from "node:assert/strict";
import { TEMPERATURE, api, values, viewerTest } from "./session.js";
import { IS_FIREFOX } from "./support.js";

const PLACES = [
  [0.3, 0.4],
  [0.52, 0.47],
  [0.71, 0.62],
];

/** In `gray`, a pixel tells its value. Checks it, and the readout, against the API. */
async function checkPicture(viewer, path, [low, high], scale = (value) => value) {
  for (const place of PLACES) {
    const { value, index, pixel } = await viewer.point(...place);
    const stored = await values(path, index);
    assert.equal(value, String(stored));
    const share =
      (scale(Math.max(low, Math.min(high, stored))) - scale(low)) / (scale(high) - scale(low));
    assert.ok(Math.abs(pixel[0] - 255 * share) <= 2, `${pixel} for ${stored} at ${index}`);
  }
}

const GRAY = "cmap=gray&vmin=-40&vmax=40&stretch=true";

viewerTest(
  "pixels and the readout match the API, on any two axes and after moving",
  async (viewer) => {
    await viewer.open(`${TEMPERATURE}?${GRAY}`);
    await checkPicture(viewer, TEMPERATURE, [-40, 40]);
    await viewer.click("Swap the axes");
    await checkPicture(viewer, TEMPERATURE, [-40, 40]);
    await viewer.choose("X", "time");
    assert.equal(await viewer.selection(), "0:366,45,0:180");
    await checkPicture(viewer, TEMPERATURE, [-40, 40]);

    await viewer.page.mouse.wheel(0, -800);
    await viewer.settled();
    const zoomed = await viewer.selection();
    assert.notEqual(zoomed, "0:366,45,0:180");
    const grabbed = await viewer.point(0.6, 0.5);
    const box = await viewer.plot.boundingBox();
    await viewer.page.mouse.down();
    await viewer.page.mouse.move(
      box.x + Math.round(box.width * 0.7),
      box.y + Math.round(box.height * 0.5),
      { steps: 3 },
    );
    await viewer.page.mouse.up();
    await viewer.settled();
    assert.deepEqual((await viewer.point(0.7, 0.5)).index, grabbed.index);
    await checkPicture(viewer, TEMPERATURE, [-40, 40]);
    await viewer.press("0");
    assert.equal(await viewer.selection(), "0:366,45,0:180");
  },
);

viewerTest("sliders, keys and play move through the other axes", async (viewer) => {
  await viewer.open(`${TEMPERATURE}?${GRAY}`);
  await viewer.page.getByRole("slider", { name: "time" }).fill("57");
  await viewer.press("]", "]", "]", "[");
  assert.equal(
    await viewer.page.getByRole("combobox", { name: "Go to time" }).inputValue(),
    "2020-02-29",
  );
  assert.equal((await viewer.point(0.5, 0.5)).index[0], 59);
  await checkPicture(viewer, TEMPERATURE, [-40, 40]);
  await viewer.page.keyboard.press("Space");
  await viewer.page.waitForFunction(() => document.querySelector(".slider .index").value > 62);
  await viewer.click("Pause time");
  await checkPicture(viewer, TEMPERATURE, [-40, 40]);
  const before = viewer.reads().length;
  await viewer.press("[", "[", "]");
  assert.equal(viewer.reads().length, before, "planes that were seen are kept");
});

viewerTest("north is up whichever way latitude is stored", async (viewer) => {
  for (const path of [TEMPERATURE, "lab/south/inner/rows"]) {
    await viewer.open(`${path}?${GRAY}`);
    const [above, below] = [await viewer.point(0.5, 0.3), await viewer.point(0.5, 0.65)];
    assert.ok(parseFloat(above.places.lat) > 0 && parseFloat(below.places.lat) < 0, path);
    await checkPicture(viewer, path, [-40, 40]);
  }
  await viewer.click("Flip");
  assert.ok(parseFloat((await viewer.point(0.5, 0.3)).places.lat) < 0);
});

viewerTest("the range follows its inputs, the histogram and a log scale", async (viewer) => {
  const path = "demo/galaxy.asdf/image";
  await viewer.open(path);
  await viewer.choose("Colour map", "gray");
  await checkPicture(viewer, path, await viewer.range());
  await viewer.click("Full");
  const { min, max } = await api(`stats/${path}`);
  assert.ok((await viewer.range()).every((end, n) => Math.abs(end / [min, max][n] - 1) < 1e-5));
  await viewer.page.locator(".histogram canvas").click({ position: { x: 200, y: 30 } });
  const [low, high] = await viewer.range();
  assert.ok(Math.abs((high - low) / (max - min) - 0.7) < 0.05, `${low} to ${high}`);
  await viewer.type("Lowest value", "0.5");
  await viewer.type("Highest value", "500");
  await viewer.press("l");
  await checkPicture(viewer, path, [0.5, 500], Math.log);
});

viewerTest("packed, missing and sparse values are shown as the API gives them", async (viewer) => {
  const path = "demo/climate.zarr/elevation";
  const sea = (await values(path, "45")).indexOf("NaN");
  await viewer.open(`${path}?box=${sea},${sea + 2},45,47&stretch=true`);
  const missing = await viewer.point(0.3, 0.3);
  assert.deepEqual(
    [missing.index, missing.value, missing.pixel],
    [[45, sea], "NaN", [233, 236, 241, 255]],
  );
  await viewer.click("Stored");
  assert.equal((await viewer.point(0.3, 0.3)).value, "-32768");

  await viewer.open("demo/cells.zarr/X?cmap=gray&vmin=0&vmax=4&box=0,20,0,20");
  await checkPicture(viewer, "demo/cells.zarr/X", [0, 4]);
  const { index, places } = await viewer.point(0.5, 0.5);
  assert.equal(places.var, `${await values("demo/cells.zarr/var/_index", index[1])}[${index[1]}]`);
});

viewerTest("a huge array opens zoomed in, and all of it is read only if asked", async (viewer) => {
  await viewer.open("lab/huge");
  assert.equal((await viewer.point(0.5, 0.5)).value, "7");
  const plan = await api(`plan/lab/huge?sel=${await viewer.selection()}`);
  assert.ok(plan.bytes_to_decode <= 32 * 2 ** 20);
  const before = viewer.reads().length;
  assert.ok(before <= 25);
  await viewer.click("Show everything");
  assert.match(await viewer.text("#main .notice"), /would decode 37.5 GiB in 38,416 chunks/);
  assert.equal(viewer.reads().length, before);
  assert.equal(
    viewer.requests.filter((url) => url.href.includes("stats/lab/huge?sel=0:")).length,
    0,
  );

  await viewer.open("lab/huge?box=0,8000,0,8000");
  await viewer.click("Read it anyway");
  assert.match(viewer.reads().at(-1).sel, /^\d+:\d+:16,\d+:\d+:16$/);
  assert.equal(await viewer.text(".image > .surface .caption"), "One value in 16 × 16");
});

viewerTest("a multiscale image is drawn from the level that fits the zoom", async (viewer) => {
  for (const [box, level] of [
    ["", 2],
    ["&box=0,4000,0,4000", 1],
    ["&box=0,400,0,400", 0],
  ]) {
    viewer.requests = [];
    await viewer.open(`lab/pyramid/s0?cmap=gray&vmin=0&vmax=2${box}`);
    assert.deepEqual(
      [...new Set(viewer.reads().map(({ path }) => path))],
      [`lab/pyramid/s${level}`],
    );
    const { pixel, value, index, places } = await viewer.point(0.5, 0.5);
    assert.deepEqual([pixel[0], value], [[0, 128, 255][level], "0"]);
    assert.equal(places.x, `${index[1]} nm[${index[1]}]`);
  }
});

viewerTest(
  "the last picture stays until the next is ready, and stale reads are cancelled",
  async (viewer) => {
    const { page } = viewer;
    await viewer.open(`${TEMPERATURE}?${GRAY}`);
    const picture = () => viewer.plot.evaluate((canvas) => canvas.toDataURL());
    const first = await picture();
    const isHeld = (url) => /sel=10,.*format=raw/.test(url.href);
    await page.route(isHeld, () => {});
    const [held] = await Promise.all([
      page.waitForRequest((request) => isHeld(new URL(request.url()))),
      page.keyboard.press("}"),
    ]);
    await page.locator("#main .status[aria-busy=true]").waitFor();
    await page.getByText("This is still the last plane.").waitFor();
    assert.equal(await picture(), first);
    await Promise.all([
      // Firefox does not report the end of a request that a test holds.
      IS_FIREFOX || page.waitForEvent("requestfailed", (request) => request === held),
      viewer.press("}"),
    ]);
    assert.notEqual(await picture(), first);
  },
);

/** The elements at which a bright upright line is drawn over a black picture. */
async function linesAcross(viewer, down, least) {
  const shares = await viewer.plot.evaluate(
    (canvas, [down, least]) => {
      const row = canvas
        .getContext("2d")
        .getImageData(0, canvas.height * down, canvas.width, 1).data;
      const isLit = (x) => row[4 * x] >= least && row[4 * x + 3] === 255;
      const lit = Array.from({ length: canvas.width - 102 }, (_, x) => x).filter(
        (x) => x > 80 && isLit(x) && !isLit(x + 1),
      );
      return lit.map((x) => (x + 2) / canvas.width);
    },
    [down, least],
  );
  const found = [];
  for (const share of shares) found.push((await viewer.point(share, down)).index.at(-1));
  return found;
}

viewerTest(
  "the overlay marks uneven chunks and shards, and the cost is the plan's",
  async (viewer) => {
    const black = "cmap=gray&vmin=1000&vmax=2000&stretch=true";
    await viewer.open(`${TEMPERATURE}?${black}&index=40`);
    await viewer.press("c");
    assert.deepEqual(await linesAcross(viewer, 0.45, 200), [76, 120]);
    assert.equal((await viewer.point(0.5, 0.5)).places.chunk, "29 × 38 × 44");
    assert.equal(await viewer.page.locator(".slider:visible .notches i:visible").count(), 11);
    await viewer.click("Zoom in");
    const plan = await api(`plan/${TEMPERATURE}?sel=${await viewer.selection()}`);
    const stats = await api(`stats/${TEMPERATURE}?sel=${await viewer.selection()}`);
    const facts = await viewer.facts();
    assert.equal(facts.Touches, `${plan.chunk_count} chunks`);
    assert.equal(facts.Decodes, `${(plan.bytes_to_decode / 2 ** 20).toFixed(1)} MiB`);
    assert.equal(facts.Range, `${stats.min} to ${stats.max}`);

    await viewer.open(`demo/volume.zarr/0?${black}&chunks=true&box=70,170,0,256`);
    assert.deepEqual(await linesAcross(viewer, 0.3, 200), [128]);
    await viewer.page.mouse.move(0, 0);
    await viewer.settled();
    assert.deepEqual(await linesAcross(viewer, 0.3, 80), [96, 128, 160]);
  },
);
