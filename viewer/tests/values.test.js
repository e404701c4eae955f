// Lines, tables, and taking a selection away.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { TEXTS } from "./fixtures.js";
import { TEMPERATURE, session, values, viewerTest } from "./session.js";

async function checkTable(viewer, path, sel) {
  const cells = await viewer.cells();
  assert.ok(cells.length > 10);
  const expected = await values(path, sel(cells.length, cells[0].length));
  assert.deepEqual(
    cells,
    expected.map((row) => [row].flat().map(String)),
  );
}

viewerTest("a 1-D array is a line through its values", async (viewer) => {
  const path = "demo/climate.zarr/lat";
  await viewer.open(path);
  const { value, index } = await viewer.point(0.3, 0.5);
  assert.equal(Number(value), await values(path, index));
  await viewer.page.mouse.move(0, 0);
  await viewer.settled();
  const heights = await viewer.plot.evaluate((canvas) =>
    [0.2, 0.5, 0.8].map((share) => {
      const column = canvas
        .getContext("2d")
        .getImageData(canvas.width * share, 0, 1, canvas.height).data;
      return Math.floor(
        column.findIndex((red, n) => n % 4 === 0 && red < 40 && column[n + 1] > 100) / 4,
      );
    }),
  );
  const [first, second] = [heights[1] - heights[0], heights[2] - heights[1]];
  assert.ok(first > 100 && Math.abs(first - second) <= 3, `latitude falls evenly: ${heights}`);
});

viewerTest("a click on the image plots the series through that point", async (viewer) => {
  await viewer.open(TEMPERATURE);
  const [, lat, lon] = (await viewer.point(0.4, 0.4)).index;
  await viewer.page.mouse.down();
  await viewer.page.mouse.up();
  await viewer.settled();
  assert.equal(viewer.reads().at(-1).sel, `0:366,${lat},${lon}`);
  const { value, index } = await viewer.point(0.7, 0.4, viewer.page.locator(".series canvas"));
  assert.deepEqual(index.slice(1), [lat, lon]);
  assert.equal(Number(value), await values(TEMPERATURE, index));
  await viewer.page.mouse.down();
  await viewer.page.mouse.up();
  await viewer.settled();
  assert.equal(await viewer.selection(), `${index[0]},0:90,0:180`);
  await viewer.click("Open");
  assert.equal(await viewer.selection(), `0:366,${lat},${lon}`);
});

viewerTest("the table scrolls through exact values and strings", async (viewer) => {
  await viewer.open(`${TEMPERATURE}?view=table&index=9`);
  await checkTable(viewer, TEMPERATURE, (rows, columns) => `9,0:${rows},0:${columns}`);
  await viewer.page.locator(".scroller").evaluate((scroller) => scroller.scrollTo(1e6, 28 * 50));
  await viewer.settled();
  await checkTable(viewer, TEMPERATURE, (rows, columns) => `9,50:${50 + rows},-${columns}:`);
  await viewer.click("Swap the axes");
  assert.equal((await viewer.cells())[7][2], String(await values(TEMPERATURE, "9,2,7")));

  const genes = "demo/cells.zarr/var/_index";
  await viewer.open(genes);
  await viewer.page.locator(".scroller").focus();
  await viewer.press("End");
  await checkTable(viewer, genes, (rows) => `-${rows}:`);
});

viewerTest("every type keeps every digit", async (viewer) => {
  const tables = {
    int64: [
      ["9223372036854775807", "-9223372036854775808"],
      ["9007199254740993", "7"],
    ],
    float16: [
      ["0.1", "-0"],
      ["Infinity", "NaN"],
    ],
    complex: [
      ["3+4j", "0.1-2j"],
      ["0+1j", "-1+0j"],
    ],
    records: [
      ["1", "one"],
      ["2", "two"],
    ],
    scalar: [["3.141592653589793"]],
  };
  for (const [name, table] of Object.entries(tables)) {
    await viewer.open(`lab/types/${name}`);
    if (await viewer.plot.count()) {
      assert.equal((await viewer.point(0.35, 0.3)).value, table[0][0]);
      await viewer.click("Table");
    }
    assert.deepEqual(await viewer.cells(), table);
  }
});

viewerTest(
  "an axis of a trillion opens at its start, and any row can be reached",
  async (viewer) => {
    await viewer.open("lab/long");
    assert.match(await viewer.selection(), /^0:\d{5,7}$/);
    await viewer.click("Table");
    await viewer.type("Go to dim_0", "990");
    await checkTable(viewer, "lab/long", (rows) => `990:${990 + rows}`);
    await viewer.page.locator(".scroller").focus();
    await viewer.press("End", "ArrowUp");
    assert.equal(await viewer.text("tbody tr:last-child th"), "999999999999");
    await viewer.press("ArrowUp");
    assert.equal(await viewer.text("tbody tr:last-child th"), "999999999998");
  },
);

viewerTest("times are dates, and fields keep their order", async (viewer) => {
  await viewer.open("lab/weather/onset?view=table");
  assert.deepEqual(await viewer.cells(), [
    ["2019-11-15T00:00", "2019-11-30T12:00"],
    ["2019-12-01T00:00", "NaT"],
  ]);
  await viewer.click("Stored");
  assert.deepEqual((await viewer.cells())[0], ["0", "15.5"]);
  await viewer.open("lab/types/records");
  assert.deepEqual((await viewer.page.locator("thead th").allInnerTexts()).slice(1), ["2", "1"]);
});

viewerTest("attributes tell text from numbers and lists", async (viewer) => {
  await viewer.open("lab/billion");
  const { text, number, one, two } = await viewer.facts();
  assert.deepEqual([text, number, one, two], ['"1"', "1", '["a, b"]', '["a", "b"]']);
});

viewerTest("infinities have no mean, and a large mean keeps its digits", async (viewer) => {
  await viewer.open("lab/types/float16");
  const { Range, Mean } = await viewer.facts();
  assert.deepEqual([Range, Mean], ["-0 to Infinity", undefined]);
  await viewer.open("lab/billion");
  assert.equal((await viewer.facts()).Mean, "1000000002.875 ± 1.731");
  assert.deepEqual(await viewer.range(), [1e9, 1e9 + 5.75]);
});

viewerTest("ticks tell close values apart, and a year's tick is at its start", async (viewer) => {
  const texts = async () => (await viewer.lettering()).map(({ text }) => text);
  await viewer.open("lab/billion");
  assert.deepEqual((await texts()).slice(-13), [
    "0",
    "0.5",
    "1",
    "1.5",
    "2",
    "2.5",
    "3",
    "3.5",
    "4",
    "4.5",
    "5",
    "5.5",
    "add 1e+9",
  ]);
  await viewer.open("lab/weather/daily");
  const years = (await viewer.lettering()).filter(({ text }) => /^20\d\d$/.test(text));
  assert.deepEqual(
    years.map(({ text }) => text),
    ["2020", "2021", "2022", "2023", "2024"],
  );
  const { width } = await viewer.plot.boundingBox();
  assert.match(
    (await viewer.point(years[0].x / width, 0.5)).places.day,
    /^(2019-12-[23]\d|2020-01-0\d)/,
  );
});

viewerTest(
  "on a phone, every row of text can be reached and read in full",
  async (viewer) => {
    const { page } = viewer;
    await viewer.open("lab/texts");
    await page.locator(".scroller").evaluate((scroller) => scroller.scrollTo(0, 1e6));
    await viewer.settled();
    const [broken, wide, long] = (await page.locator("td").all()).slice(-3);
    const [last, room] = [await long.boundingBox(), await page.locator(".scroller").boundingBox()];
    assert.ok(last.y + last.height <= room.y + room.height + 1);
    assert.ok(last.x + last.width <= room.x + room.width + 1);
    assert.equal(await broken.innerText(), "one↵two↵three 59");
    assert.equal(await wide.getAttribute("title"), TEXTS.at(-2));
    await long.tap();
    await viewer.settled();
    assert.equal(await viewer.text(".detail"), TEXTS.at(-1));
  },
  { viewport: { width: 380, height: 740 }, hasTouch: true },
);

viewerTest("the URL restores the whole view, and nonsense in it is ignored", async (viewer) => {
  const { page } = viewer;
  await viewer.open(TEMPERATURE);
  await viewer.choose("Colour map", "magma");
  await viewer.type("Highest value", "20");
  await viewer.click("Zoom in");
  await viewer.plot.focus();
  await viewer.press("ArrowLeft", "}", "Enter", "c");
  await viewer.plot.blur();
  await viewer.settled();
  await page.waitForURL(/chunks=true/);
  const pictures = () =>
    page.locator("#main canvas").evaluateAll((all) => all.map((canvas) => canvas.toDataURL()));
  const [before, selection] = [await pictures(), await viewer.selection()];
  await viewer.open(page.url().split("#/")[1]);
  assert.equal(await viewer.selection(), selection);
  assert.ok((await pictures()).every((picture, n) => picture === before[n]));

  await viewer.open(`${TEMPERATURE}?view=pie&x=9&y=2&index=1e9,-4&box=5,a&cmap=none&vmin=&span=1`);
  assert.equal(await viewer.selection(), "365,0:90,0:180");
});

viewerTest("the selection downloads in every format", async (viewer) => {
  const offered = new Set();
  for (const [path, state] of [
    [TEMPERATURE, "box=10,50,20,40&cmap=RdBu_r&vmin=-5&vmax=30"],
    ["demo/cells.zarr/X", "view=table"],
  ]) {
    await viewer.open(`${path}?${state}`);
    const formats = await viewer.page.getByLabel("Format").locator("option").allInnerTexts();
    for (const format of formats.filter((name) => !offered.has(name))) {
      offered.add(format);
      const { name, bytes } = await viewer.download(format);
      const extra = { png: "&cmap=RdBu_r&vmin=-5&vmax=30", npz: "&sparse=true" }[format] ?? "";
      const direct = await fetch(
        `${session.url}v1/slice/${path}?sel=${await viewer.selection()}&format=${format}${extra}`,
      );
      assert.equal(name, `${path.split("/").at(-1)}.${format.replace("netcdf", "nc")}`);
      assert.ok(bytes.equals(Buffer.from(await direct.arrayBuffer())), format);
    }
  }
  assert.deepEqual([...offered].sort(), [
    "arrow",
    "csv",
    "json",
    "netcdf",
    "npy",
    "npz",
    "png",
    "raw",
  ]);
});

viewerTest("what is copied fetches the selection", async (viewer) => {
  const copy = async (name) => {
    await viewer.click(name);
    await viewer.page.getByText("Copied").waitFor();
    return viewer.page.evaluate(() => navigator.clipboard.readText());
  };
  await viewer.open(`${TEMPERATURE}?box=10,20,20,25&index=3,0,0`);
  const sel = await viewer.selection();
  const expected = await values(TEMPERATURE, sel);

  await viewer.choose("Format", "json");
  execFileSync("sh", ["-c", await copy("curl")], {
    cwd: session.folder,
    env: { PATH: process.env.PATH },
    stdio: "ignore",
  });
  assert.deepEqual(
    JSON.parse(readFileSync(join(session.folder, "temperature.json"))).data,
    expected,
  );
  const program = `${await copy("JavaScript")}\nexport default data;`;
  assert.deepEqual(
    (await import(`data:text/javascript,${encodeURIComponent(program)}`)).default,
    expected,
  );
  assert.ok(
    (await copy("Python")).includes(
      `"${session.url}v1/slice/${TEMPERATURE}?sel=${sel}&format=npy"`,
    ),
  );
  const zarr = await fetch(`${await copy("Zarr URL")}/zarr.json`);
  assert.deepEqual((await zarr.json()).shape, [366, 90, 180]);
});
