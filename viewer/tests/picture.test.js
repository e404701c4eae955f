// What a picture stands for: its region, its plane, its colours, and the PNG that it gives.

import assert from "node:assert/strict";
import { join } from "node:path";
import { film } from "./fixtures.js";
import { TEMPERATURE, api, session, viewerTest } from "./session.js";

/** The colour of the screen where a value is missing. */
const MISSING = [233, 236, 241, 255];

/** Compares every pixel of the PNG with the middle of its element on the screen. */
async function checkDownload(viewer, shape) {
  const { bytes } = await viewer.download("png");
  const read = async (canvas, bytes) => {
    const file = await createImageBitmap(new Blob([Uint8Array.from(bytes)]));
    const context = new OffscreenCanvas(file.width, file.height).getContext("2d");
    context.drawImage(file, 0, 0);
    const at = (from, x, y) => [...from.getImageData(x, y, 1, 1).data];
    // A stretched picture fills the canvas, less its margins.
    const [width, height] = [canvas.width - 180, canvas.height - 64];
    const pixels = Array.from({ length: file.width * file.height }, (_, n) => {
      const [x, y] = [n % file.width, Math.floor(n / file.width)];
      const place = [
        80 + (width * (x + 0.5)) / file.width,
        16 + (height * (y + 0.5)) / file.height,
      ];
      return { saved: at(context, x, y), shown: at(canvas.getContext("2d"), ...place) };
    });
    return { size: [file.height, file.width], pixels };
  };
  const { size, pixels } = await viewer.plot.evaluate(read, [...bytes]);
  assert.deepEqual(size, shape);
  assert.deepEqual(
    pixels.map(({ saved }) => (saved[3] ? saved : MISSING)),
    pixels.map(({ shown }) => shown),
  );
  return pixels.filter(({ saved }) => saved[3] === 0).length;
}

viewerTest(
  "the PNG is the picture on screen, however it is turned and coloured",
  async (viewer) => {
    await viewer.open("lab/weather/turned?stretch=true&cmap=turbo");
    await checkDownload(viewer, [4, 6]);
    await viewer.click("Flip");
    await checkDownload(viewer, [4, 6]);
    await viewer.click("Swap the axes");
    await viewer.choose("Colour map", "RdBu_r");
    await checkDownload(viewer, [6, 4]);
    await viewer.click("Flip");
    await viewer.click("Log");
    assert.equal(await checkDownload(viewer, [6, 4]), 6);
    assert.match(await viewer.text(".caption"), /0 or less are left out/);

    await viewer.open("demo/volume.zarr/0?stretch=true&box=100,130,110,130&y=2&x=1&cmap=magma");
    await checkDownload(viewer, [20, 30]);
  },
);

viewerTest("a click leaves the picture where it is", async (viewer) => {
  for (const path of [TEMPERATURE, "demo/galaxy.asdf/image"]) {
    await viewer.open(path);
    const [before, { index }] = [await viewer.plot.boundingBox(), await viewer.point(0.45, 0.6)];
    for (const clickCount of [1, 2]) {
      await viewer.page.mouse.down({ clickCount });
      await viewer.page.mouse.up({ clickCount });
      await viewer.settled();
      assert.deepEqual(await viewer.plot.boundingBox(), before);
      assert.deepEqual((await viewer.readout()).index, index);
    }
  }
});

viewerTest("play from a plane that is missing or zero has usable colours", async (viewer) => {
  for (const first of [NaN, 0]) {
    film(join(session.folder, `from${first}`), 400, (plane, n) => (plane ? 280 + n : first));
    await viewer.open(`lab/from${first}`);
    const says = async () => (await viewer.lettering()).some(({ text }) => /missing/.test(text));
    assert.equal(await says(), Number.isNaN(first));
    await viewer.page.keyboard.press("Space");
    await viewer.page.waitForFunction(() => document.querySelector(".slider .index").value > 2);
    assert.deepEqual(await viewer.range(), [280, 303]);
    assert.equal(await says(), false);
  }
});

viewerTest("what is changed during play is in the URL", async (viewer) => {
  const { page } = viewer;
  await viewer.open(TEMPERATURE);
  await page.keyboard.press("Space");
  await page.waitForFunction(() => Number(/index=(\d+)/.exec(location.hash)?.[1]) > 3);
  await page.getByLabel("Colour map").selectOption("magma");
  await viewer.reload();
  assert.equal(await page.getByLabel("Colour map").inputValue(), "magma");
});

viewerTest("Auto and Full take what is in view, before and after a reload", async (viewer) => {
  await viewer.open(TEMPERATURE);
  const whole = await viewer.range();
  await viewer.click("Zoom in");
  await viewer.click("Zoom in");
  const automatic = await viewer.range();
  const { min, max } = await api(`stats/${TEMPERATURE}?sel=${await viewer.selection()}`);
  assert.ok(whole[0] < min && min - 1e-4 <= automatic[0] && automatic[1] <= max + 1e-4);
  await viewer.click("Full");
  await viewer.page.waitForURL(/vmin/);
  assert.ok(viewer.page.url().includes(`vmin=${min}&vmax=${max}`));
  await viewer.reload();
  await viewer.click("Auto");
  assert.deepEqual(await viewer.range(), automatic);
});

viewerTest("a URL selects and downloads the same in any window", async (viewer) => {
  for (const target of [`${TEMPERATURE}?box=10.5,50,20,30`, "lab/huge"]) {
    const seen = [];
    for (const size of [
      { width: 1360, height: 820 },
      { width: 500, height: 900 },
    ]) {
      await viewer.page.setViewportSize(size);
      await viewer.open(target);
      seen.push([await viewer.selection(), (await viewer.download("png")).bytes]);
    }
    assert.deepEqual(seen[0], seen[1]);
  }
});

viewerTest(
  "a level that is coarser in z is drawn only if asked for, and says so",
  async (viewer) => {
    await viewer.open("lab/stack");
    await viewer.click("Open the image");
    await viewer.choose("Colour map", "gray");
    const paths = () => [...new Set(viewer.reads().map(({ path }) => path))];
    assert.deepEqual(paths(), ["lab/stack/0/image"]);
    await viewer.type("Index of z", "5");
    await viewer.click("Blend");
    assert.match(await viewer.text(".caption"), /^Level 1\/image · Blends z \[4\] to \[7\]/);
    assert.match(viewer.reads().at(-1).sel, /^0,1,/);
  },
);

viewerTest("an N5 pyramid is drawn from its coarser level", async (viewer) => {
  await viewer.open("lab/em.n5");
  await viewer.click("Open the image");
  assert.match(await viewer.text(".caption"), /^Level s1/);
});

viewerTest("the ground is at the bottom of a pressure axis", async (viewer) => {
  await viewer.open("lab/weather/section?stretch=true");
  assert.equal((await viewer.point(0.5, 0.85)).places.level, "1000 hPa[3]");
});

viewerTest(
  "on a phone on its side, a tap shows a value and the series leaves room for the image",
  async (viewer) => {
    const tap = async (plot) => {
      await plot.tap();
      await viewer.settled();
      const { value, index } = await viewer.readout(plot.locator("..").locator(".readout"));
      assert.equal(Number(value), (await api(`slice/${TEMPERATURE}?sel=${index}`)).data);
    };
    await viewer.open(TEMPERATURE);
    await tap(viewer.plot);
    await viewer.click("Series");
    assert.ok((await viewer.plot.boundingBox()).height >= 240);
    await tap(viewer.page.locator(".series canvas"));
    await viewer.open(`${TEMPERATURE}?view=line`);
    await tap(viewer.plot);
  },
  { viewport: { width: 844, height: 390 }, hasTouch: true },
);
