// Typing where to go: labels, indices, selections and links.

import assert from "node:assert/strict";
import { TEMPERATURE, api, values, viewerTest } from "./session.js";

const field = (viewer, axis) => viewer.page.getByRole("combobox", { name: `Go to ${axis}` });

async function go(viewer, axis, text) {
  await field(viewer, axis).fill(text);
  await viewer.press("Enter");
}

async function suggestions(viewer, axis, text) {
  await field(viewer, axis).fill("");
  await field(viewer, axis).pressSequentially(text);
  await viewer.settled();
  return field(viewer, axis).evaluate(({ list }) => [...list.options].map(({ value }) => value));
}

viewerTest("a date, a latitude and a longitude go where `at` goes", async (viewer) => {
  await viewer.open(`${TEMPERATURE}?box=0,20,60,80`);
  assert.deepEqual((await suggestions(viewer, "time", "2020-03")).slice(0, 2), [
    "2020-03-01",
    "2020-03-02",
  ]);
  await go(viewer, "time", "2020-03-05");
  await go(viewer, "lat", "51.5");
  await go(viewer, "lon", "-100.2");
  const at = "at=time=2020-03-05&at=lat=51.5&at=lon=-100.2";
  const { value, index } = await viewer.readout();
  assert.equal(Number(value), (await api(`slice/${TEMPERATURE}?${at}`)).data);
  assert.equal(
    viewer.reads().findLast(({ sel }) => sel.startsWith("0:366")).sel,
    `0:366,${index.slice(1)}`,
  );

  await go(viewer, "lat", "-10..10");
  assert.match(await viewer.selection(), /^64,40:50,/);
  await go(viewer, "time", "[-1]");
  assert.equal(await field(viewer, "time").inputValue(), "2020-12-31");
  viewer.expected = ["400"];
  await go(viewer, "time", "1999");
  assert.match(await viewer.text(".sliders .warning"), /1999[^]*2020-01-01/);
});

viewerTest("a gene is found by its symbol, and labels keep their text", async (viewer) => {
  viewer.expected = ["400"];
  await viewer.open("lab/cells/X?view=table");
  assert.deepEqual(await viewer.page.locator("tbody th").allInnerTexts(), [
    "+[0]",
    "1.0[1]",
    "=a[2]",
  ]);
  assert.deepEqual(await suggestions(viewer, "var", "cd"), ["CD40", "CD4", "ACD"]);
  await go(viewer, "var", "cd4");
  await go(viewer, "obs", "1.0");
  assert.equal(await viewer.text(".detail"), "6");
  await viewer.click("Image");
  await go(viewer, "var", "MS4A1");
  assert.equal((await viewer.readout()).places.var, "ENSG02[1]");
  await viewer.click("Line");
  assert.equal(await viewer.selection(), "0:3,1");
});

viewerTest("a channel is chosen by its name", async (viewer) => {
  await viewer.open("lab/stack/0/image?box=0,100,0,100");
  assert.equal(await field(viewer, "c").inputValue(), "DAPI");
  await go(viewer, "c", "GFP");
  assert.match(await viewer.selection(), /^1,/);
});

viewerTest("a typed selection is shown and downloaded, in every view", async (viewer) => {
  await viewer.open(TEMPERATURE);
  await viewer.type("Selected indices", "7, 10:20, 30:60");
  assert.deepEqual((await viewer.point(0.5, 0.5)).index[0], 7);
  await viewer.click("Table");
  assert.equal(await viewer.selection(), "7,10:20,30:60");
  assert.equal((await viewer.cells())[0][0], String(await values(TEMPERATURE, "7,10,30")));

  const sel = "time=0:31:10,lat=[4,2],lon=5:8";
  await viewer.type("Selected indices", sel);
  await viewer.reload();
  assert.deepEqual(
    JSON.parse((await viewer.download("json")).bytes).data,
    await values(TEMPERATURE, sel),
  );
  await viewer.click("Image");
  await viewer.type("Selected indices", "10:50,3,-1");
  await viewer.press("]");
  assert.equal(await viewer.selection(), "10:50,4,179");
  await viewer.type("Selected indices", "2,:,9");
  assert.deepEqual((await viewer.point(0.5, 0.5)).index.toSpliced(1, 1), [2, 9]);

  viewer.expected = ["400"];
  await viewer.page.locator(".sel").fill("400");
  await viewer.press("Enter");
  assert.match(await viewer.text("#inspector form .warning"), /index 400 is outside/);
});

viewerTest("a drag over the table selects a region", async (viewer) => {
  const { mouse } = viewer.page;
  const over = async (cell) => {
    const { x, y } = await viewer.page.locator(`[data-cell="${cell}"]`).boundingBox();
    await mouse.move(x + 9, y + 9);
  };
  await viewer.open(`${TEMPERATURE}?view=table`);
  await over("5,3");
  await mouse.down();
  await over("2,1");
  await mouse.up();
  await viewer.press("]");
  assert.equal(await viewer.selection(), "1,2:6,1:4");
  assert.equal(await viewer.page.locator("td[aria-selected]").count(), 12);
  await viewer.click("Select all");
  assert.equal(await viewer.selection(), "1,0:90,0:180");
});

viewerTest("a link with an index opens at that place", async (viewer) => {
  for (const target of ["huge?index=70000,123", "long?index=500000000000"]) {
    await viewer.open(`lab/${target}`);
    assert.equal((await viewer.readout()).index.join(), target.split("=")[1]);
  }
  await viewer.open(`${TEMPERATURE}?view=table&index=9,50,100`);
  assert.equal(await viewer.text("td.picked"), String(await values(TEMPERATURE, "9,50,100")));
});
