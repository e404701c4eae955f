// Starts the server and the browser, and drives a page as a user would.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium, firefox } from "playwright-core";

/** With no variables but these, nothing can give the server credentials. */
export async function serve(sources, env = {}) {
  const binary = process.env.HYPERSLAB_BINARY;
  assert.ok(binary, "set HYPERSLAB_BINARY to the hyperslab binary");
  const options = ["--listen", "127.0.0.1:0", "--log", "off"];
  const child = spawn(binary, ["serve", ...sources, ...options], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  child.on("exit", () => process.off("exit", kill));
  for await (const line of createInterface(child.stdout)) {
    return {
      url: `${line.match(/http:\S+[^/\s]/)[0]}/`,
      stop: () => kill() && once(child, "exit"),
    };
  }
  throw new Error("the server did not start");
}

export const IS_FIREFOX = process.env.VIEWER_BROWSER === "firefox";

function find(program) {
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, program));
  return places.find(existsSync) ?? assert.fail(`${program} is not on PATH`);
}

/** `downloadsPath` is the folder in which the browser saves files. */
export function launch(downloadsPath) {
  // This channel drives an ordinary Firefox, over WebDriver BiDi.
  if (IS_FIREFOX)
    return firefox.launch({
      channel: "moz-firefox",
      executablePath: find("firefox-esr"),
      downloadsPath,
    });
  const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"];
  const args = quiet.map((name) => `--disable-${name}`);
  return chromium.launch({ executablePath: find("chromium"), args, downloadsPath });
}

/** Waits until nothing has been loading for three frames. */
export function settled(page) {
  return page.evaluate(async () => {
    for (let calm = 0; calm < 3;) {
      await new Promise(requestAnimationFrame);
      const isStarted = document.querySelector("#main :is(.heading, .notice)");
      calm = isStarted && !document.querySelector("#page [aria-busy=true]") ? calm + 1 : 0;
    }
  });
}
