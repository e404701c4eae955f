// Damaged chunks and failing stores. Nothing old may pass for what could not be read.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { array, coordinate, counting, film, group, put } from "./fixtures.js";
import { TEMPERATURE, ownServer, session, viewerTest } from "./session.js";

const retry = async (viewer) => {
  await viewer.page.locator("#main").getByRole("button", { name: "Try again" }).click();
  await viewer.settled();
};

/** Serves a film over HTTP as the source `far`. The store fails while `isDown`. */
async function remoteFilm(viewer, t) {
  const [root, store] = [join(session.folder, "remote"), { isDown: false }];
  film(root, 3, (plane, n) => 100 * plane + n);
  const server = createServer(async ({ url }, response) => {
    const body = await readFile(join(root, url.replace("/film", ""))).catch(() => undefined);
    // A refusal is not asked again, so the failure is quick.
    if (store.isDown || !body) response.writeHead(store.isDown ? 400 : 404).end();
    else response.writeHead(200, { "Content-Length": body.length }).end(body);
  }).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  await ownServer(viewer, t, [`far=http://127.0.0.1:${server.address().port}/film`]);
  viewer.expected = ["502"];
  return store;
}

viewerTest("a table whose store goes down has empty cells, until it is back", async (viewer, t) => {
  const store = await remoteFilm(viewer, t);
  await viewer.open("far?view=table");
  assert.equal((await viewer.cells())[0][1], "1");
  store.isDown = true;
  await viewer.press("]");
  assert.match(await viewer.text("#main .notice"), /cannot be read/);
  assert.equal((await viewer.cells()).flat().join(""), "");
  assert.equal((await viewer.facts()).Range, undefined);
  store.isDown = false;
  await retry(viewer);
  assert.equal((await viewer.cells())[0][1], "101");
  assert.equal((await viewer.facts()).Range, "100 to 123");
});

viewerTest("a page that was loaded while its store was down recovers whole", async (viewer, t) => {
  const store = await remoteFilm(viewer, t);
  store.isDown = true;
  await viewer.open("far");
  await viewer.page.locator(".item.unreadable").waitFor();
  store.isDown = false;
  await retry(viewer);
  await viewer.page.locator(".item.array").waitFor();
  assert.equal((await viewer.facts()).Range, "0 to 23");
});

viewerTest("a line does not keep its curve under another name", async (viewer) => {
  await viewer.open(`${TEMPERATURE}?view=line`);
  const isBlank = () => {
    const canvas = document.querySelector("#main canvas");
    return !canvas
      .getContext("2d")
      .getImageData(0, 0, canvas.width, canvas.height)
      .data.some(Boolean);
  };
  assert.equal(await viewer.page.evaluate(isBlank), false);
  await viewer.page.route(/format=raw/, () => {});
  await viewer.page.keyboard.press("]");
  await viewer.page.waitForFunction(isBlank);
});

viewerTest("labels that are damaged, or fail once, get a notice and a retry", async (viewer) => {
  viewer.expected = ["net::ERR_"];
  const root = join(session.folder, "torn");
  const write = () => coordinate(root, "lat", [-10, 10], { units: "degrees_north" });
  group(root);
  write();
  put(join(root, "lat/c/0"), "short");
  array(join(root, "rows"), "float32", [2, 3], {
    values: counting(6),
    dimension_names: ["lat", "x"],
  });
  await viewer.open("lab/torn/rows");
  assert.match(await viewer.text(".banner"), /labels of lat cannot be read[^]*c\/0/);
  write();
  await viewer.page.route(/v1\/labels/, (route) => route.abort(), { times: 1 });
  await retry(viewer);
  assert.match(await viewer.text(".banner"), /labels of lat cannot be read[^]*still running/);
  await retry(viewer);
  assert.equal(await viewer.text(".banner"), "");
  assert.equal((await viewer.point(0.5, 0.3)).places.lat, "10 °N[1]");
});

viewerTest("a download that meets a damaged chunk says so, at any size", async (viewer) => {
  viewer.expected = ["502", "net::ERR_"];
  // One is refused whole, one is cut off, and one goes straight to the disk.
  for (const rows of [2, 40, 140]) {
    const path = join(session.folder, `cracked${rows}`);
    array(path, "uint8", [rows, 2 ** 20], { chunks: [1, 2 ** 20] });
    put(join(path, `c/${rows - 1}/0`), "short");
    await viewer.open(`lab/cracked${rows}?view=table`);
    await viewer.click("Download");
    const message = viewer.page.getByRole("region", { name: "Take it away" }).getByRole("status");
    assert.match(await message.innerText(), new RegExp(`download failed.*c/${rows - 1}/0`));
  }
});
