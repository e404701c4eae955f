// What a view shows in place of its data: that it is loading, or what went wrong.

import { ApiError } from "../data/api.js";
import { Expensive } from "../data/cost.js";
import { button, fill, h } from "./dom.js";
import * as format from "./format.js";

/** @type {Record<number, string>} */
const TITLES = {
  0: "The server cannot be reached",
  401: "A token is needed",
  403: "Access is refused",
  404: "There is nothing at this path",
  413: "This is over the server’s limit",
  501: "This is not supported",
  502: "The stored data cannot be read",
  503: "The server is busy",
  504: "The store did not answer",
};

/** @param {string} title @param {string} detail @param {HTMLElement} [action] */
export const notice = (title, detail, action) =>
  h("div", "notice", h("strong", {}, title), h("p", {}, detail), action);

export class Status {
  element = h("div", { className: "status", role: "status" });
  /** @type {"loading" | "ready" | "failed"} */
  phase = "ready";

  loading() {
    this.#set("loading");
  }

  ready() {
    this.#set("ready");
  }

  /** @param {unknown} error @param {() => void} retry */
  fail(error, retry) {
    if (error instanceof Expensive) {
      const go = () => {
        error.allow();
        retry();
      };
      const detail = `It would decode ${format.cost(error.plan)}. Zooming in may cost less.`;
      this.#set("failed", notice("This is a large read", detail, button("Read it anyway", go)));
    } else {
      const title = (error instanceof ApiError && TITLES[error.status]) || "This cannot be shown";
      const detail = error instanceof Error ? error.message : String(error);
      this.#set("failed", notice(title, detail, button("Try again", retry)));
    }
  }

  /** @param {Status["phase"]} phase @param {HTMLElement} [content] */
  #set(phase, content) {
    this.phase = phase;
    fill(this.element, content).ariaBusy = String(phase === "loading");
  }
}

/** Runs one piece of work at a time: a new one cancels the one before. */
export class Latest {
  #controller = new AbortController();

  /** @param {Status} status @param {AbortSignal} lifetime */
  constructor(status, lifetime) {
    this.status = status;
    lifetime.addEventListener("abort", () => this.#controller.abort());
  }

  cancel() {
    this.#controller.abort();
    this.status.ready();
  }

  /** @param {(signal: AbortSignal) => Promise<void>} work */
  async run(work) {
    this.#controller.abort();
    const { signal } = (this.#controller = new AbortController());
    this.status.loading();
    try {
      await work(signal);
      if (!signal.aborted) this.status.ready();
    } catch (error) {
      if (!signal.aborted) this.status.fail(error, () => this.run(work));
    }
  }
}
