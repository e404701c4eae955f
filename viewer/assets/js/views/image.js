// A plane of the array as a picture. What is in view depends on the URL, and not on the window.

import { cheapOpening } from "../data/cost.js";
import { blendedAxes } from "../data/levels.js";
import { covering, range, select } from "../data/selection.js";
import { tilingNotes } from "../image/caption.js";
import { TileLoader } from "../image/loader.js";
import * as paint from "../image/paint.js";
import { ColourRange } from "../image/range.js";
import { Tiling } from "../image/tiling.js";
import { Viewport } from "../image/viewport.js";
import { indexWith } from "../place.js";
import { margins } from "../plot/frame.js";
import { watchGestures } from "../plot/gestures.js";
import { Readout } from "../plot/readout.js";
import { Surface } from "../plot/surface.js";
import { axisTicks } from "../plot/ticks.js";
import { store } from "../state.js";
import { h } from "../ui/dom.js";
import * as format from "../ui/format.js";
import { Latest, Status } from "../ui/status.js";
import * as controls from "./controls.js";
import { SeriesPanel, opensByDefault } from "./series.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Layout } from "../layout.js" */
/** @import { Point } from "../plot/gestures.js" */
/** @import { Ink } from "../plot/surface.js" */

/** A plane that is longer than this for its width is stretched to fill the view. */
const LONGEST_UNSTRETCHED = 5;
/** The pixels for which an opening zoom is sought, so that every window finds the same. @type {Span} */
const TYPICAL_ROOM = [0, 1024];

export class ImageView {
  status = new Status();
  #caption = h("p", "caption");
  #lag = h("p", { className: "lag", hidden: true }, "Loading. This is still the last plane.");
  /** @type {{viewport: Viewport, tiling: Tiling} | undefined} */
  #shown;
  /** The axes that an opening zoom was sought for, and whether it has been found. */
  #opening = { axes: "", isDone: false };

  /** @param {OpenArray} array @param {Layout} layout @param {AbortSignal} lifetime */
  constructor(array, layout, lifetime) {
    this.array = array;
    this.layout = layout;
    this.opener = new Latest(this.status, lifetime);
    /** @type {TileLoader} */
    this.loader = new TileLoader(array, this.status, lifetime, (isWhole) =>
      // A new range colours every tile again, so it waits for the last, once there is a range.
      isWhole || !this.colours.colouring.hasRange ? this.colours.measure() : this.#refresh(),
    );
    const inView = () => ({ tiles: this.loader.shown, visible: this.#visible, sel: this.#sel });
    /** @type {ColourRange} */
    this.colours = new ColourRange(array, lifetime, inView, () => this.#refresh());
    this.panel = this.colours.panel.element;
    this.readout = new Readout(array, lifetime);
    this.series = new SeriesPanel(array, lifetime);
    // Through the store, because the selection is not known before the first size.
    this.surface = new Surface(
      (context, ink) => this.#paint(context, ink),
      lifetime,
      () => store.update({}),
    );
    const { element } = this.surface;
    element.append(this.#caption, this.#lag, this.readout.element, this.status.element);
    this.element = h("div", "view image", element, this.series.element);
    const zoom = watchGestures(this.surface, {
      move: (move) => {
        this.readout.isResting = false;
        store.update({ box: this.#shown?.viewport.moved(move) });
      },
      fit: () => store.update({ box: undefined }),
      pick: (point) => this.#pick(point),
      hover: (point) => {
        this.readout.hover(point);
        this.#showReadout();
        if (store.state.chunks) this.surface.redraw();
      },
    });
    const { flagToggle } = controls;
    this.blend = flagToggle("blend", "Blend", "Also use levels that merge neighbouring planes");
    this.tools = [
      controls.planeMenus(array, ["Y", "X"]),
      controls.partMenu(array),
      this.blend,
      flagToggle("series", "Series", "Plot through a point", () =>
        opensByDefault(array, this.layout),
      ),
      controls.chunksToggle(),
      flagToggle("stretch", "Stretch", "Fill the view", () => this.#stretchesByDefault()),
      flagToggle("flip", "Flip", "Turn the picture upside down"),
      controls.zoomButtons(zoom),
    ];
  }

  /** Across, then down. */
  get #axes() {
    return [this.array.axes[this.layout.x], this.array.axes[this.layout.y]];
  }

  get #isUpward() {
    return this.#axes[1].upward !== Boolean(store.state.flip);
  }

  /** An element's height over its width, if both are known in one unit. */
  get #aspect() {
    const [x, y] = this.#axes;
    return x.spacing && y.spacing && x.units === y.units ? y.spacing / x.spacing : undefined;
  }

  get #visible() {
    return this.#shown?.viewport.scales.map(({ domain }) => domain) ?? [];
  }

  get #sel() {
    const [{ x, y, index }, [across, down]] = [this.layout, this.#visible.map(covering)];
    return across && select(index, { [x]: range(...across), [y]: range(...down) });
  }

  /** The picked element, across and down. */
  get #marker() {
    const { x, y, index, isGiven } = this.layout;
    return isGiven[x] || isGiven[y] || store.state.series ? [index[x], index[y]] : undefined;
  }

  /** The levels that hold this very plane. */
  get #exactLevels() {
    const { x, y } = this.layout;
    return this.array.levels.filter((level) => blendedAxes(level, [x, y]).length === 0);
  }

  #stretchesByDefault() {
    const lengths = this.#axes.map((axis) => axis.length);
    const isLong = Math.max(...lengths) > LONGEST_UNSTRETCHED * Math.min(...lengths);
    const hasTime = this.#axes.some((axis) => axis.role === "time");
    return !this.#aspect && (isLong || this.array.node.sparse || hasTime);
  }

  /** @param {Span[]} room In pixels. @param {number[] | undefined} box */
  #arrange(room, box) {
    const { x, y, index } = this.layout;
    const isStretched = store.state.stretch ?? this.#stretchesByDefault();
    const lengths = this.#axes.map((axis) => axis.length);
    const aspect = isStretched ? undefined : (this.#aspect ?? 1);
    const viewport = new Viewport(room, lengths, box, aspect, this.#isUpward);
    const tiling = new Tiling(
      store.state.blend ? this.array.levels : this.#exactLevels,
      { axes: [x, y], index, part: controls.currentPart() },
      viewport.scales.map((scale) => scale.domain),
      viewport.scales.map((scale) => scale.pixels),
    );
    return { viewport, tiling };
  }

  /** @param {Layout} layout */
  update(layout) {
    this.layout = layout;
    this.series.update(layout);
    this.blend.element.hidden = this.#exactLevels.length === this.array.levels.length;
    const { width, height, canvas } = this.surface;
    if (!width) return;
    const [x, y] = this.#axes;
    canvas.ariaLabel = `${this.array.name}, ${y.name} by ${x.name}`;
    const axes = [layout.x, layout.y].join();
    if (this.#opening.axes !== axes) this.#open(axes);
    if (!this.#opening.isDone) return;
    const [{ left, right, top, bottom }, before] = [margins(width, true), this.#visible.join()];
    /** @type {Span[]} */
    const room = [
      [left, Math.max(width - right, left + 32)],
      [top, Math.max(height - bottom, top + 32)],
    ];
    this.#shown = this.#arrange(room, store.state.box);
    if (this.#visible.join() !== before) this.colours.measureAtRest();
    this.readout.track(this.#marker);
    this.loader.want(this.#shown.tiling);
    this.colours.recolour();
  }

  /** Zooms in on the URL's index until the view is cheap, unless there is a box. @param {string} axes */
  #open(axes) {
    const opening = (this.#opening = { axes, isDone: store.state.box !== undefined });
    this.#shown = undefined;
    this.loader.stop();
    this.colours.measure();
    if (opening.isDone) return this.opener.cancel();
    void this.opener.run(async (signal) => {
      const lengths = this.#axes.map((axis) => axis.length);
      const centre = this.#marker ?? lengths.map((length) => Math.floor(length / 2));
      const spans = await cheapOpening(lengths, centre, (tried) => {
        const { tiling } = this.#arrange([TYPICAL_ROOM, TYPICAL_ROOM], tried.flat());
        return this.array.plan(tiling.sel(tiling.tiles()), signal, tiling.level.path);
      });
      opening.isDone = true;
      this.opener.cancel();
      store.update(spans ? { box: spans.flat(), sel: store.state.sel } : {});
    });
  }

  /** Brings the canvas, its notes and the readout up to date. */
  #refresh() {
    const [shown, { colouring, distribution }] = [this.#shown, this.colours];
    const notes = shown && [
      ...tilingNotes(this.array, shown.tiling),
      colouring.scale.log && distribution.min <= 0 && "Values of 0 or less are left out",
      store.state.chunks &&
        !paint.gridLines(shown.viewport.frame, this.#axes) &&
        "Zoom in to see the chunks",
    ];
    this.#caption.textContent = notes?.filter(Boolean).join(" · ") ?? "";
    this.#lag.hidden = !shown || !this.loader.lags(shown.tiling);
    this.#showReadout();
    this.surface.redraw();
  }

  /** @param {boolean} isPlaying */
  setPlaying(isPlaying) {
    this.colours.isPlaying = isPlaying;
    if (!isPlaying) this.colours.measure();
  }

  selection() {
    if (!this.#shown) return undefined;
    const [{ x, y }, { cmap, scale }, sel] = [this.layout, this.colours.colouring, this.#sel];
    const [vmin, vmax] = scale.domain;
    const turned = { order: `${y},${x}`, origin: this.#isUpward ? "lower" : "upper" };
    return { sel, png: { sel, ...turned, cmap, vmin, vmax, scale: scale.log ? "log" : undefined } };
  }

  /** The element under a point, across and down. @param {Point | undefined} point */
  #elementAt(point) {
    const frame = this.#shown?.viewport.frame;
    if (!point || !frame?.contains(point)) return undefined;
    return [frame.x.from(point.x), frame.y.from(point.y)].map(Math.floor);
  }

  /** @param {Point} point */
  #pick(point) {
    const [element, { x, y }] = [this.#elementAt(point), this.layout];
    this.readout.isResting = element !== undefined;
    if (!element) return this.#showReadout();
    store.update({ index: indexWith({ [x]: element[0], [y]: element[1] }), cell: undefined });
  }

  #showReadout() {
    const [{ readout, layout }, frame] = [this, this.#shown?.viewport.frame];
    const marker = readout.isResting ? this.#marker : undefined;
    const element = readout.pointer ? this.#elementAt(readout.pointer) : marker;
    // Where there is no picture, even one value may be an expensive read.
    const hasPicture = this.status.phase !== "failed" && this.loader.shown.length > 0;
    const isInView = this.#visible.every(
      ([low, high], n) => element && low < element[n] + 1 && element[n] < high,
    );
    if (!frame || !element || !hasPicture || !isInView) return readout.hide();
    const point = readout.pointer ?? {
      x: frame.x.to(element[0] + 0.5),
      y: frame.y.to(element[1] + 0.5),
    };
    const index = layout.index.with(layout.x, element[0]).with(layout.y, element[1]);
    readout.show(index, Boolean(store.state.chunks), point, this.surface);
  }

  /** @param {CanvasRenderingContext2D} context @param {Ink} ink */
  #paint(context, ink) {
    if (!this.#shown) return;
    const { frame } = this.#shown.viewport;
    const [axes, { shown }, { colouring, distribution }] = [this.#axes, this.loader, this.colours];
    frame.clip(context, () => {
      paint.drawTiles(context, frame, shown, colouring);
      if (store.state.chunks)
        paint.drawGrid(context, frame, axes, this.#elementAt(this.readout.pointer));
      if (this.#marker) paint.drawMarker(context, frame, this.#marker);
      Object.assign(context, {
        globalCompositeOperation: "destination-over",
        fillStyle: ink.faint,
      });
      context.fillRect(frame.left, frame.top, frame.x.pixels, frame.y.pixels);
    });
    frame.drawBottomAxis(context, ink, axisTicks(axes[0], frame.x, 80), format.axisTitle(axes[0]));
    frame.drawUprightAxis(context, ink, axisTicks(axes[1], frame.y, 50), format.axisTitle(axes[1]));
    if (colouring.hasRange)
      paint.drawColourBar(context, ink, frame, colouring, format.symbol(this.array.units));
    if (distribution.isMissing && this.status.phase === "ready")
      frame.drawNote(context, ink, "Every value here is missing");
  }
}
