// The values along one axis, as a line.

import { readNumbers } from "../data/numbers.js";
import { clamp, covering, range, select } from "../data/selection.js";
import * as format from "../ui/format.js";
import { Latest, Status } from "../ui/status.js";
import { Frame, margins } from "./frame.js";
import { watchGestures } from "./gestures.js";
import { Readout } from "./readout.js";
import { Scale, widened } from "./scale.js";
import { Surface, strokeLines } from "./surface.js";
import { axisTicks, valueTicks } from "./ticks.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Numbers } from "../data/numbers.js" */
/** @import { Plan, Span } from "../data/types.js" */
/** @import { Point } from "./gestures.js" */
/** @import { Ink } from "./surface.js" */

/**
 * @typedef {object} Subject
 * @property {number} axis
 * @property {number[]} index Its place on `axis` is marked, if `marked`.
 * @property {Span} span
 * @property {string} part
 * @property {boolean} [log]
 * @property {boolean} [chunks]
 * @property {boolean} [marked]
 */

/** @typedef {{key: string, axis: number, start: number, stop: number, step: number, values: Numbers, plan: Plan}} Series */

/** A longer line is read with a step. */
const MOST_VALUES = 2 ** 20;
/** A curve outlives its subject by no more than this, which keeps play from flickering. */
const GRACE_MS = 80;

/** @param {Subject} subject */
const keyOf = ({ axis, index, part }) => `${select(index, { [axis]: ":" })} ${part}`;

/**
 * The least and greatest value in each column of pixels, so that no peak is lost.
 * @param {Series} series @param {Scale} x @param {boolean} log
 */
function envelope({ start, step, values }, x, log) {
  const [first, last] = x.domain.map((edge) => (edge - start) / step);
  const isDense = last - first > x.pixels;
  /** @type {{pixel: number, low: number, high: number}[]} */
  const columns = [];
  for (let n = Math.max(0, Math.floor(first) - 1); n < Math.min(values.length, last + 1); n++) {
    const exact = x.to(start + n * step + 0.5);
    const pixel = isDense ? Math.floor(exact) + 0.5 : exact;
    let column = columns.at(-1);
    if (column?.pixel !== pixel) columns.push((column = { pixel, low: Infinity, high: -Infinity }));
    if (!Number.isFinite(values[n]) || (log && values[n] <= 0)) continue;
    column.low = Math.min(column.low, values[n]);
    column.high = Math.max(column.high, values[n]);
  }
  return columns;
}

export class LinePlot {
  status = new Status();
  /** What was read last. @type {Series | undefined} */
  series;
  /** @type {Subject | undefined} */
  #subject;
  /** What was asked for last. @type {Omit<Series, "values" | "plan"> | undefined} */
  #asked;
  #staleTimer = 0;

  /**
   * @param {OpenArray} array @param {AbortSignal} lifetime
   * @param {{span: (span: Span | undefined) => void, pick: (index: number) => void, loaded: () => void}} on
   */
  constructor(array, lifetime, on) {
    this.array = array;
    this.on = on;
    this.latest = new Latest(this.status, lifetime);
    this.readout = new Readout(array, lifetime);
    this.surface = new Surface(
      (context, ink) => this.#paint(context, ink),
      lifetime,
      () => this.#refresh(),
    );
    this.surface.element.append(this.readout.element, this.status.element);
    this.controls = watchGestures(this.surface, {
      move: ({ anchor, shift, zoom }) => {
        if (!this.#subject) return;
        this.readout.isResting = false;
        const x = this.#xScale(this.#subject);
        const { length } = array.axes[this.#subject.axis];
        on.span(x.moved(x.range, { anchor: anchor.x, shift: shift.x, zoom }, length));
      },
      fit: () => on.span(undefined),
      pick: (point) => {
        this.readout.isResting = true;
        if (this.#subject) on.pick(this.#indexAt(this.#subject, point));
      },
      hover: (point) => {
        this.readout.hover(point);
        this.#refresh();
      },
    });
  }

  /** @param {Subject} subject */
  show(subject) {
    const { array } = this;
    const { axis } = (this.#subject = subject);
    this.surface.canvas.ariaLabel = `${array.name} along ${array.axes[axis].name}`;
    this.#read(subject);
    this.#refresh();
  }

  /** Takes the curve away, and ends its request. */
  clear() {
    this.latest.cancel();
    this.#subject = this.series = undefined;
    this.#refresh();
  }

  /** @param {Subject} subject */
  #read(subject) {
    const [{ array }, { axis, index, part }] = [this, subject];
    const [start, stop] = covering(subject.span);
    const step = 2 ** Math.max(0, Math.ceil(Math.log2((stop - start) / MOST_VALUES)));
    const asked = { key: keyOf(subject), axis, start: start - (start % step), stop, step };
    const known = this.status.phase === "ready" ? this.series : this.#asked;
    const covers = known?.key === asked.key && known.start <= start && known.stop >= stop;
    // After a refusal, a smaller part may well be allowed.
    const isRetry =
      this.status.phase === "failed" && JSON.stringify(known) !== JSON.stringify(asked);
    if (covers && known.step <= step && !isRetry) return;
    this.#asked = asked;
    this.#staleTimer ||= setTimeout(() => this.#dropStale(), GRACE_MS);
    const sel = select(index, { [axis]: range(asked.start, stop, step) });
    void this.latest.run(async (signal) => {
      try {
        const plan = await array.plan(sel, signal);
        array.budget.admit(plan);
        const values = await readNumbers(array, array.query(sel), part, signal);
        this.series = { ...asked, values, plan };
      } finally {
        if (!signal.aborted) this.#dropStale();
      }
    });
  }

  #dropStale() {
    clearTimeout(this.#staleTimer);
    this.#staleTimer = 0;
    if (!this.#subject || this.series?.key !== keyOf(this.#subject)) this.series = undefined;
    this.#refresh();
  }

  /** @param {Subject} subject */
  #xScale({ span }) {
    const { left, right } = margins(this.surface.width);
    return new Scale(span, [left, this.surface.width - right]);
  }

  /** @param {Subject} subject @param {Point} point */
  #indexAt(subject, point) {
    const [start, stop] = covering(subject.span);
    return clamp(Math.floor(this.#xScale(subject).from(point.x)), start, stop - 1);
  }

  /** Brings the canvas, the caption and the readout up to date. */
  #refresh() {
    const [subject, { readout, surface }] = [this.#subject, this];
    surface.redraw();
    this.on.loaded();
    // Where there is no curve, even one value may be an expensive read.
    if (!subject || !this.series) return readout.hide();
    const [{ axis, index, span }, { pointer }] = [subject, readout];
    const isResting = readout.isResting && span[0] < index[axis] + 1 && index[axis] < span[1];
    if (!pointer && !isResting) return readout.hide();
    const at = pointer ? this.#indexAt(subject, pointer) : index[axis];
    const point = pointer ?? { x: this.#xScale(subject).to(at + 0.5), y: 0 };
    readout.show(index.with(axis, at), Boolean(subject.chunks), point, surface);
  }

  /** @param {CanvasRenderingContext2D} context @param {Ink} ink */
  #paint(context, ink) {
    const [subject, { series, array }] = [this.#subject, this];
    if (!subject || series?.axis !== subject.axis) return;
    const [x, log, axis] = [this.#xScale(subject), Boolean(subject.log), array.axes[subject.axis]];
    const columns = envelope(series, x, log);
    const [low, high] = [
      Math.min(...columns.map((c) => c.low)),
      Math.max(...columns.map((c) => c.high)),
    ];
    const margin = margins(this.surface.width);
    const [top, bottom] = [margin.top, this.surface.height - margin.bottom];
    const padded = new Scale(
      widened(low <= high ? [low, high] : [1, 1], log),
      [bottom - 8, top + 8],
      log,
    );
    const y = new Scale([padded.from(bottom), padded.from(top)], [bottom, top], log);
    const frame = new Frame(x, y);
    const ticks = low <= high ? valueTicks(y, 40) : { marks: [] };
    /** @param {number} place */
    const upright = (place) => [x.to(place), top, x.to(place), bottom];
    strokeLines(
      context,
      ink.faint,
      ticks.marks.map(({ pixel }) => [frame.left, pixel, frame.right, pixel]),
    );
    strokeLines(context, ink.line, [[frame.left, bottom, frame.right, bottom]]);
    frame.clip(context, () => {
      const boundaries = subject.chunks ? axis.grid?.boundaries(x.domain, x.pixels / 4) : null;
      strokeLines(context, ink.line, (boundaries ?? []).map(upright));
      const { pointer } = this.readout;
      if (pointer)
        strokeLines(context, ink.muted, [upright(this.#indexAt(subject, pointer) + 0.5)]);
      drawCurve(context, ink, columns, y, x.slope * series.step > 10);
      context.setLineDash([3, 3]);
      if (subject.marked)
        strokeLines(context, ink.text, [upright(subject.index[subject.axis] + 0.5)]);
    });
    frame.drawBottomAxis(context, ink, axisTicks(axis, x, 70), format.axisTitle(axis));
    frame.drawUprightAxis(context, ink, ticks, format.symbol(array.units));
    if (low > high) frame.drawNote(context, ink, `No value here is ${log ? "positive" : "finite"}`);
  }
}

/**
 * Missing values leave gaps.
 * @param {CanvasRenderingContext2D} context @param {Ink} ink
 * @param {ReturnType<typeof envelope>} columns @param {Scale} y @param {boolean} withDots
 */
function drawCurve(context, ink, columns, y, withDots) {
  const [line, dots] = [new Path2D(), new Path2D()];
  /** @param {number} n */
  const has = (n) => columns[n]?.low <= columns[n]?.high;
  columns.forEach(({ pixel, low, high }, n) => {
    if (!has(n)) return;
    if (has(n - 1)) line.lineTo(pixel, y.to(low));
    else line.moveTo(pixel, y.to(low));
    line.lineTo(pixel, y.to(high));
    if (withDots || !(has(n - 1) || has(n + 1)))
      dots.roundRect(pixel - 2.5, y.to(low) - 2.5, 5, 5, 3);
  });
  Object.assign(context, {
    strokeStyle: ink.accent,
    fillStyle: ink.accent,
    lineWidth: 1.5,
    lineJoin: "round",
  });
  context.stroke(line);
  context.fill(dots);
}
