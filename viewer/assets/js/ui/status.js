// What a view shows in place of its data: that it is loading, or what went wrong.

import { ApiError } from "../data/api.js";
import { Expensive } from "../data/cost.js";
import { forgetNodes } from "../data/nodes.js";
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

/** Raises `retry` on the window. What fails together recovers together, so all of it listens. */
export function retryAll() {
  forgetNodes();
  dispatchEvent(new Event("retry"));
}

export const retryButton = () => button("Try again", retryAll);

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

  /** @param {unknown} error @param {() => void} [resume] Goes on with a read that has been allowed. */
  fail(error, resume) {
    if (error instanceof Expensive) {
      const go = () => {
        error.allow();
        resume?.();
      };
      const detail = `It would decode ${format.cost(error.plan)}. Zooming in may cost less.`;
      this.#set("failed", notice("This is a large read", detail, button("Read it anyway", go)));
    } else {
      const title = (error instanceof ApiError && TITLES[error.status]) || "This cannot be shown";
      this.#set("failed", notice(title, format.reason(error), retryButton()));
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
      if (signal.aborted) return;
      const again = () => this.run(work);
      this.status.fail(error, again);
      addEventListener("retry", again, { signal });
    }
  }
}
