// One server and one browser for a file of tests, and the things that a test does to a page.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { writeFixtures } from "./fixtures.js";
import { IS_FIREFOX, launch, serve, settled } from "./support.js";

export const TEMPERATURE = "demo/climate.zarr/temperature";

/** The samples are the source `demo`, and the fixtures in `folder` are `lab`. */
export const session = { folder: "", url: "" };

let [server, browser, downloads] = [];

before(async () => {
  session.folder = mkdtempSync(join(tmpdir(), "hyperslab-viewer-"));
  downloads = mkdtempSync(join(tmpdir(), "hyperslab-downloads-"));
  writeFixtures(session.folder);
  [server, browser] = await Promise.all([
    serve(["--demo", `lab=${session.folder}`]),
    launch(downloads),
  ]);
  session.url = server.url;
});

after(async () => {
  await Promise.all([browser?.close(), server?.stop()]);
  for (const folder of [session.folder, downloads])
    rmSync(folder, { recursive: true, force: true });
});

export async function api(target) {
  const response = await fetch(`${session.url}v1/${target}`);
  assert.equal(response.status, 200, target);
  return response.json();
}

export const values = async (path, sel) => (await api(`slice/${path}?sel=${sel}`)).data;

const pairs = (rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent));

async function nextDownload(page) {
  if (!IS_FIREFOX) {
    const download = await page.waitForEvent("download");
    return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
  }
  // Playwright passes on no event for a file that a page hands to Firefox.
  const before = readdirSync(downloads);
  for (let tries = 0; tries < 150; tries++) {
    await page.waitForTimeout(100);
    const [name, ...parts] = readdirSync(downloads).filter((name) => !before.includes(name));
    if (!name || parts.length > 0 || name.endsWith(".part")) continue;
    const bytes = readFileSync(join(downloads, name));
    if (bytes.length === 0) continue;
    rmSync(join(downloads, name));
    return { name, bytes };
  }
  assert.fail("nothing was downloaded");
}

class Viewer {
  /** Every URL that the page has asked for. */
  requests = [];
  /** HTTP statuses that the test provokes, and that the browser therefore logs. */
  expected = [];
  base = session.url;

  constructor(page) {
    this.page = page;
    this.plot = page.locator("#main canvas").first();
  }

  async open(target) {
    await this.page.goto("about:blank");
    await this.page.goto(target === undefined ? this.base : `${this.base}#/${target}`);
    await this.settled();
  }

  settled() {
    return settled(this.page);
  }

  async click(name) {
    await this.page.getByRole("button", { name, exact: true }).click();
    await this.settled();
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
    await this.settled();
  }

  async choose(label, option) {
    await this.page
      .getByRole("combobox", { name: label, exact: true })
      .selectOption({ label: option });
    await this.settled();
  }

  async type(label, text) {
    await this.page.getByLabel(label, { exact: true }).press("ControlOrMeta+a");
    await this.page.keyboard.type(text);
    await this.press("Enter");
    await this.page.evaluate(() => document.activeElement.blur());
  }

  text(selector) {
    return this.page.locator(selector).innerText();
  }

  /** The names and values under a selector. */
  facts(selector = "#inspector") {
    return this.page
      .locator(`${selector} .facts > div`)
      .evaluateAll(pairs)
      .then(Object.fromEntries);
  }

  async selection() {
    return (await this.page.locator(".sel").inputValue()).replaceAll(" ", "");
  }

  /** Points at a place given as shares of a plot's width and height, and reads what is shown. */
  async point(across, down, plot = this.plot) {
    const box = await plot.boundingBox();
    const [x, y] = [Math.round(box.width * across), Math.round(box.height * down)];
    await this.page.mouse.move(0, 0);
    await this.page.mouse.move(box.x + x, box.y + y);
    const read = (canvas, at) => [...canvas.getContext("2d").getImageData(...at, 1, 1).data];
    const readout = await this.readout(plot.locator("..").locator(".readout"));
    return { ...readout, pixel: await plot.evaluate(read, [x, y]) };
  }

  async readout(element = this.page.locator(".readout").first()) {
    await element.and(this.page.locator("[aria-busy=false]")).waitFor();
    const places = await element
      .locator(".facts > div")
      .evaluateAll(pairs)
      .then(Object.fromEntries);
    const index = Object.values(places).flatMap((text) => /\[(\d+)\]$/.exec(text)?.[1] ?? []);
    return { value: await element.locator("output").innerText(), index: index.map(Number), places };
  }

  /** The ends of the colour range. */
  range() {
    const read = (inputs) => inputs.map((input) => input.valueAsNumber);
    return this.page.locator(".ends input").evaluateAll(read);
  }

  /** The text that the first plot draws, with the pixel where each piece is drawn. */
  lettering() {
    return this.plot.evaluate(async (canvas) => {
      const [context, drawn] = [canvas.getContext("2d"), []];
      context.fillText = (text, x, y) => drawn.push({ text, x, y });
      dispatchEvent(new Event("theme"));
      await new Promise(requestAnimationFrame);
      delete context.fillText;
      return drawn;
    });
  }

  async download(format) {
    await this.choose("Format", format);
    const [saved] = await Promise.all([nextDownload(this.page), this.click("Download")]);
    return saved;
  }

  async reload() {
    await this.page.reload();
    await this.settled();
  }

  /** The table's rows, without their headings. */
  cells() {
    const read = (rows) =>
      rows.map((row) => [...row.cells].slice(1).map((cell) => cell.textContent));
    return this.page.locator("tbody tr").evaluateAll(read);
  }

  /** The requests for tiles and lines so far. */
  reads() {
    const raw = this.requests.filter((url) => url.searchParams.get("format") === "raw");
    return raw.map((url) => ({
      path: url.pathname.split("/v1/slice/")[1],
      sel: url.searchParams.get("sel"),
    }));
  }
}

/** Points the viewer at a server of its own, which ends with the test. */
export async function ownServer(viewer, t, sources, env) {
  const server = await serve(sources, env);
  t.after(server.stop);
  viewer.base = server.url;
  return server;
}

/** A test in a fresh page. It fails on any error in the console, or request to another place. */
export function viewerTest(name, body, options = {}) {
  const skip = IS_FIREFOX && (options.hasTouch || options.colorScheme) && "not emulated in Firefox";
  test(name, { timeout: 60_000, skip }, async (t) => {
    const permissions = ["clipboard-read", "clipboard-write"];
    const page = await browser.newPage({
      viewport: { width: 1360, height: 820 },
      permissions,
      ...options,
    });
    t.after(() => page.close());
    page.setDefaultTimeout(15_000);
    const [viewer, errors] = [new Viewer(page), []];
    page.on("request", (request) => viewer.requests.push(new URL(request.url())));
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await body(viewer, t);
    const isExpected = (error) => viewer.expected.some((status) => error.includes(status));
    assert.deepEqual(
      errors.filter((error) => !isExpected(error)),
      [],
    );
    assert.deepEqual(
      viewer.requests.filter((url) => !url.href.startsWith(viewer.base)),
      [],
    );
  });
}
