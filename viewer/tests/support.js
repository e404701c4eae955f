// Starts the server and the browser, and drives a page as a user would.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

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

export function launch() {
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = places.find(existsSync);
  assert.ok(executablePath, "chromium is not on PATH");
  const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"];
  return chromium.launch({ executablePath, args: quiet.map((name) => `--disable-${name}`) });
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
