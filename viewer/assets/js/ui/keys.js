// Keyboard shortcuts.

/**
 * Keys that a focused control uses itself are left to it.
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions By `KeyboardEvent.key`.
 * @param {AbortSignal} [signal]
 */
export function onKeys(target, actions, signal) {
  /** @param {KeyboardEvent} event */
  function handle(event) {
    const focused = /** @type {HTMLElement} */ (event.target);
    const controls = `dialog *, select, input:not([type=range])${event.key === " " ? ", button, summary" : ""}`;
    const isTaken = event.defaultPrevented || (focused !== target && focused.matches(controls));
    // Some layouts type brackets with AltGr, which is reported as Ctrl and Alt together.
    const isCommand = event.metaKey || event.ctrlKey !== event.altKey;
    if (isTaken || isCommand || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }
  target.addEventListener("keydown", handle, { signal });
}
