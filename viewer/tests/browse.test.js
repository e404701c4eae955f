// The tree, the states of the page, and the places that it must work in.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { CROWD, MARKUP, array, crowd } from "./fixtures.js";
import { TEMPERATURE, api, ownServer, session, values, viewerTest } from "./session.js";

const item = (viewer, name) => viewer.page.getByRole("treeitem", { name, exact: true });
const names = (viewer) => viewer.page.locator(".item .name").allInnerTexts();

viewerTest("the server's URL shows a sample at once", async (viewer, t) => {
  await ownServer(viewer, t, ["--demo"]);
  await viewer.open();
  assert.equal(await viewer.text("h1"), "temperature");
  const { value, index } = await viewer.point(0.5, 0.5);
  assert.equal(Number(value), await values(TEMPERATURE, index));
});

viewerTest(
  "the tree loads a group when it is opened, and shows an array's metadata",
  async (viewer) => {
    await viewer.open("demo");
    const hasListed = () => viewer.requests.some((url) => url.pathname.endsWith("volume.zarr"));
    assert.ok(!hasListed());
    await item(viewer, "volume.zarr").click();
    await viewer.click("Open the image");
    assert.ok(hasListed());
    const facts = await viewer.facts();
    const node = await api("nodes/demo/volume.zarr/0");
    assert.equal(facts.Shape, node.shape.join(" × "));
    assert.equal(facts.Type, node.dtype);
    assert.equal(facts.Codecs, "sharding_indexed (bytes → zstd)");
    assert.deepEqual([facts.Shards, facts.Chunks], ["24 × 128 × 128", "12 × 32 × 32"]);

    await viewer.page.goBack();
    await viewer.page.locator("summary", { hasText: "ome" }).click();
    await viewer.page.locator("details .facts").waitFor();
    assert.equal((await viewer.facts()).version, '"0.5"');
  },
);

viewerTest("the filter finds names in closed groups, and keys reach them", async (viewer) => {
  await viewer.open("");
  await viewer.press("/");
  await viewer.page.keyboard.type("ELEV");
  await item(viewer, "elevation").waitFor();
  assert.deepEqual(await names(viewer), ["demo", "climate.zarr", "elevation"]);
  await viewer.press("ArrowDown", "Enter");
  assert.equal(await viewer.text("h1"), "elevation");
  assert.equal((await viewer.facts()).long_name, '"Land elevation"');
  await viewer.page.getByLabel("Filter by name").fill("no such name");
  await viewer.page.getByText("No name matches.").waitFor();
});

viewerTest("a group of 10,000 is paged, and only the rows in view exist", async (viewer) => {
  crowd(join(session.folder, "zoo"));
  await viewer.open("lab/zoo");
  await item(viewer, "item00000").waitFor();
  assert.ok(!viewer.requests.some((url) => url.searchParams.has("cursor")));
  assert.ok((await names(viewer)).length < 60);
  const last = `item0${CROWD - 1}`;
  await viewer.page.getByLabel("Filter by name").fill(last);
  await item(viewer, last).click();
  await viewer.page.getByLabel("Filter by name").fill("");
  await viewer.settled();
  assert.equal(await viewer.text("h1"), last);
  assert.ok((await names(viewer)).length < 60);
});

viewerTest("a search goes on until it is done or stopped", async (viewer, t) => {
  const { page } = viewer;
  const root = join(session.folder, "forest");
  for (let n = 0; n < 300; n++) array(join(root, `tree${n}/leaf${n}`), "uint8", [1]);
  await ownServer(viewer, t, [`forest=${root}`]);
  await viewer.open("forest");
  const held = [];
  await page.route(/nodes\/forest\/tree/, (route) => held.push(route));
  await page.getByLabel("Filter by name").fill("leaf99");
  await page.getByText("Searching, with 300 groups to go.").waitFor();
  await viewer.click("Stop");
  assert.equal(await viewer.text(".tree-footer p"), "Stopped, with 300 groups to go.");
  await Promise.all(held.map((route) => route.continue()));
  await page.unrouteAll();
  await viewer.click("Go on");
  await item(viewer, "leaf99").waitFor();
  await page.getByLabel("Filter by name").fill("root");
  await page.getByText("No name matches.").waitFor();
});

viewerTest("a dataset's page lists its variables and the extents of its axes", async (viewer) => {
  await viewer.open("lab/weather");
  const row = async (list, name) => {
    const rows = viewer.page.getByRole("region", { name: list }).getByRole("row");
    return (await rows.allInnerTexts())
      .find((text) => text.trim().startsWith(name))
      .trim()
      .split(/\s*[\t\n]\s*/);
  };
  assert.deepEqual(await row("Variables", "turned"), [
    "turned",
    "The turned one",
    "K",
    "2 × 6 × 4",
    "time, lon, lat",
    "float32",
  ]);
  assert.deepEqual(await row("Axes", "level"), ["level", "4", "200 to 1000", "hPa"]);
  assert.deepEqual(await row("Axes", "day"), [
    "day",
    "1,500",
    "2019-11-15 to 2024-01-14",
    "360_day calendar",
  ]);
});

viewerTest(
  "a collection of NetCDF files is one dataset, which names its gaps",
  async (viewer, t) => {
    const files = fileURLToPath(new URL("../../samples/data/rain/*.nc", import.meta.url));
    await ownServer(viewer, t, [`rain=${files}`]);
    await viewer.open("rain");
    const facts = await viewer.facts();
    assert.deepEqual([facts.Members, facts["Joined along"]], ["4", "time"]);
    assert.match(facts.Gaps, /2020-05/);
    assert.match(await viewer.text(".contents"), /2020-01-01 to 2020-05-31/);
  },
);

viewerTest("what is empty, absent, damaged or unsupported says so", async (viewer) => {
  viewer.expected = ["404", "501", "502"];
  for (const [path, words] of [
    ["lab/nothing", /This group is empty/],
    ["lab/types/empty", /This array is empty/],
    ["lab/absent", /There is nothing at this path/],
    ["lab/damaged", /cannot be read[^]*c\/0\/0/],
    ["lab/unsupported", /not supported[^]*quantum/],
  ]) {
    await viewer.open(path);
    assert.match(await viewer.text("#main .notice"), words);
  }
  assert.match(await item(viewer, "unsupported").innerText(), /quantum/);
});

viewerTest("a server that has gone is reported", async (viewer, t) => {
  viewer.expected = ["net::ERR_"];
  const server = await ownServer(viewer, t, ["--demo"]);
  await viewer.open(TEMPERATURE);
  await server.stop();
  await viewer.press("]");
  assert.match(await viewer.text("#main .notice"), /cannot be reached/);
});

viewerTest("names and attributes stay text", async (viewer) => {
  await viewer.open("lab");
  await viewer.page.locator(".listing a", { hasText: MARKUP }).click();
  await viewer.settled();
  await viewer.page.reload();
  await viewer.settled();
  assert.equal(await viewer.text("h1"), MARKUP);
  assert.equal((await viewer.facts())[MARKUP], JSON.stringify(MARKUP));
  assert.equal((await viewer.point(0.6, 0.7)).places[MARKUP], "[1]");
  await viewer.click("Table");
  assert.equal(await viewer.page.locator("img:not(#brand img)").count(), 0);
  const inject = () => document.createRange().createContextualFragment("<b>");
  viewer.expected = ["TrustedHTML", "require-trusted-types"];
  await assert.rejects(viewer.page.evaluate(inject), /TrustedHTML|Sink type mismatch/);
});

viewerTest(
  "a 401 asks for the token, which then stays out of URLs and snippets",
  async (viewer, t) => {
    viewer.expected = ["401"];
    await ownServer(viewer, t, ["--demo"], { HYPERSLAB_TOKEN: "sesame" });
    const enter = async (token) => {
      // At a person's pace, which gives the page time to rewrite its URL.
      await viewer.page
        .getByLabel("Token", { exact: true })
        .pressSequentially(token, { delay: 60 });
      await Promise.all([viewer.page.waitForEvent("load"), viewer.page.keyboard.press("Enter")]);
      await viewer.settled();
    };
    await viewer.open();
    await enter("wrong");
    await viewer.page.getByText("did not accept").waitFor();
    await enter("sesame");
    assert.equal(await viewer.text("h1"), "temperature");
    await viewer.click("curl");
    assert.match(await viewer.text("pre"), /Bearer \$HYPERSLAB_TOKEN/);
    assert.ok(
      ![viewer.page.url(), await viewer.text("pre"), ...viewer.requests].join().includes("sesame"),
    );
    assert.equal((await viewer.download("npy")).name, "temperature.npy");
  },
);

viewerTest("it works under a path prefix", async (viewer, t) => {
  const proxy = createServer((incoming, outgoing) => {
    const target = new URL(incoming.url.replace("/tools/arrays/", ""), session.url);
    const forward = request(
      target,
      { method: incoming.method, headers: incoming.headers },
      (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forward.on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  t.after(() => proxy.close().closeAllConnections());
  await once(proxy, "listening");
  viewer.base = `http://127.0.0.1:${proxy.address().port}/tools/arrays/`;
  await viewer.open(TEMPERATURE);
  const { value, index } = await viewer.point(0.5, 0.5);
  assert.equal(Number(value), await values(TEMPERATURE, index));
  await viewer.click("Zarr URL");
  assert.equal(await viewer.text("pre"), `${viewer.base}v1/zarr/${TEMPERATURE}`);
});

viewerTest(
  "a narrow, dark window has a drawer, no sideways scrolling, and a theme that is remembered",
  async (viewer) => {
    const { page } = viewer;
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await viewer.open(`${TEMPERATURE}?series=true`);
    assert.equal(await background(), "rgb(15, 18, 24)");
    const overflow = (element) => element.scrollWidth - element.clientWidth;
    for (const part of ["html", "#page"])
      assert.equal(await page.locator(part).evaluate(overflow), 0);
    await viewer.click("Show the tree");
    await item(viewer, "elevation").click();
    await page.locator("#sources").waitFor({ state: "hidden" });
    assert.equal(await viewer.text("h1"), "elevation");
    await viewer.click("Switch between light and dark");
    await page.reload();
    await viewer.settled();
    assert.equal(await background(), "rgb(255, 255, 255)");
  },
  { viewport: { width: 380, height: 740 }, colorScheme: "dark" },
);
