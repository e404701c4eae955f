// A plane of the array as a picture.

import { cheapOpening } from "../data/cost.js";
import { nameOf } from "../data/nodes.js";
import { covering, range, select } from "../data/selection.js";
import { Colouring, Distribution } from "../image/colouring.js";
import { TileLoader } from "../image/loader.js";
import * as paint from "../image/paint.js";
import { Tiling } from "../image/tiling.js";
import { Viewport } from "../image/viewport.js";
import { ColourPanel } from "../panels/colour.js";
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
import { SeriesPanel } from "./series.js";

/** @import { OpenArray } from "../data/array.js" */
/** @import { Span } from "../data/types.js" */
/** @import { Layout } from "../layout.js" */
/** @import { Point } from "../plot/gestures.js" */
/** @import { Ink } from "../plot/surface.js" */

/** A plane that is longer than this for its width is stretched to fill the view. */
const LONGEST_UNSTRETCHED = 5;

export class ImageView {
  status = new Status();
  #caption = h("p", "caption");
  #distribution = new Distribution([]);
  #colouring = new Colouring(store.state, this.#distribution);
  /** @type {Viewport | undefined} */
  #viewport;
  /** @type {Point | undefined} */
  #pointer;
  /** The axes that an opening zoom was sought for, and whether it has been found. */
  #opening = { axes: "", isDone: false };
  #isPlaying = false;

  /** @param {OpenArray} array @param {Layout} layout @param {AbortSignal} lifetime */
  constructor(array, layout, lifetime) {
    this.array = array;
    this.layout = layout;
    this.opener = new Latest(this.status, lifetime);
    this.loader = new TileLoader(array, this.status, lifetime, (isWhole) =>
      // A new range colours every tile again, so it waits for the last, once there is a range.
      this.#recolour(isWhole || this.#distribution.sorted.length === 0),
    );
    this.readout = new Readout(array, lifetime);
    this.series = new SeriesPanel(array, lifetime);
    this.colourPanel = new ColourPanel(lifetime);
    this.panel = this.colourPanel.element;
    // Through the store, because the selection changes with the size.
    this.surface = new Surface(
      (context, ink) => this.#paint(context, ink),
      lifetime,
      () => store.update({}),
    );
    this.surface.element.append(this.#caption, this.readout.element, this.status.element);
    this.element = h("div", "view image", this.surface.element, this.series.element);
    const zoom = watchGestures(this.surface, {
      move: (move) => store.update({ box: this.#viewport?.moved(move) }),
      fit: () => store.update({ box: undefined }),
      pick: (point) => {
        const index = this.#indexAt(point);
        if (index) store.update({ index, series: true, cell: undefined });
      },
      hover: (point) => this.#hover(point),
    });
    this.tools = [
      controls.planeMenus(array, ["Y", "X"]),
      controls.partMenu(array),
      controls.chunksToggle(),
      controls.flagToggle("stretch", "Stretch", "Fill the view", () => this.#stretchesByDefault()),
      controls.flagToggle("flip", "Flip", "Turn the picture upside down"),
      controls.zoomButtons(zoom),
    ];
  }

  /** Across, then down. */
  get #axes() {
    return [this.array.axes[this.layout.x], this.array.axes[this.layout.y]];
  }

  get #isUpward() {
    return Boolean(this.#axes[1].labels?.upward) !== Boolean(store.state.flip);
  }

  #stretchesByDefault() {
    const lengths = this.#axes.map((axis) => axis.length);
    const isLong = Math.max(...lengths) > LONGEST_UNSTRETCHED * Math.min(...lengths);
    const isSpace = this.#axes.every((axis) => axis.spacing);
    return (
      !isSpace &&
      (isLong || this.array.node.sparse || this.#axes.some((axis) => /time/i.test(axis.name)))
    );
  }

  /** @param {number[] | undefined} box */
  #viewportOf(box) {
    const { width, height } = this.surface;
    const margin = margins(width, true);
    const [x, y] = this.#axes;
    const aspect = x.spacing && y.spacing ? y.spacing / x.spacing : 1;
    const isStretched = store.state.stretch ?? this.#stretchesByDefault();
    /** @type {Span[]} */
    const room = [
      [margin.left, Math.max(width - margin.right, margin.left + 32)],
      [margin.top, Math.max(height - margin.bottom, margin.top + 32)],
    ];
    return new Viewport(
      room,
      [x.length, y.length],
      box,
      isStretched ? undefined : aspect,
      this.#isUpward,
    );
  }

  /** @param {Viewport} viewport */
  #tilingOf({ scales }) {
    const { x, y, index } = this.layout;
    const plane = { axes: [x, y], index, part: controls.currentPart() };
    return new Tiling(
      this.array.levels,
      plane,
      scales.map((s) => s.domain),
      scales.map((s) => s.pixels),
    );
  }

  /** @param {Layout} layout */
  update(layout) {
    this.layout = layout;
    this.series.update(layout);
    if (!this.surface.width) return;
    const [x, y] = this.#axes;
    this.surface.canvas.ariaLabel = `${this.array.name}, ${y.name} by ${x.name}`;
    const axes = [layout.x, layout.y].join();
    if (this.#opening.axes !== axes) this.#open(axes);
    if (!this.#opening.isDone) return;
    this.#viewport = this.#viewportOf(store.state.box);
    const tiling = this.#tilingOf(this.#viewport);
    this.loader.want(tiling);
    this.#describe(tiling, this.#viewport);
    this.#recolour(false);
  }

  /** Zooms in until the view is cheap, unless the URL says where to look. @param {string} axes */
  #open(axes) {
    const opening = (this.#opening = { axes, isDone: store.state.box !== undefined });
    this.#viewport = undefined;
    this.loader.stop();
    if (opening.isDone) return this.opener.cancel();
    void this.opener.run(async (signal) => {
      const lengths = this.#axes.map((axis) => axis.length);
      const spans = await cheapOpening(lengths, 0.5, (tried) => {
        const tiling = this.#tilingOf(this.#viewportOf(tried.flat()));
        return this.array.plan(tiling.sel(tiling.tiles()), signal, tiling.level.path);
      });
      opening.isDone = true;
      this.opener.cancel();
      store.update({ box: spans?.flat() });
    });
  }

  /** @param {Tiling} tiling @param {Viewport} viewport */
  #describe({ level, steps }, { frame }) {
    const isGridHidden = store.state.chunks && !paint.gridLines(frame, this.#axes);
    const notes = [
      level.path !== this.array.path && `Level ${nameOf(level.path)}`,
      steps.some((step) => step > 1) && `One value in ${format.shape(steps.toReversed())}`,
      isGridHidden && "Zoom in to see the chunks",
    ];
    this.#caption.textContent = notes.filter(Boolean).join(" · ");
  }

  /** While planes are played, their colours stay comparable. @param {boolean} isPlaying */
  setPlaying(isPlaying) {
    this.#isPlaying = isPlaying;
    if (!isPlaying) this.#recolour(true);
  }

  /** @param {boolean} isRangeDue */
  #recolour(isRangeDue) {
    if (isRangeDue && !this.#isPlaying) this.#distribution = new Distribution(this.loader.shown);
    this.#colouring = new Colouring(store.state, this.#distribution);
    this.colourPanel.show(this.#distribution, this.#colouring);
    this.#hover(this.#pointer);
    this.surface.redraw();
  }

  selection() {
    if (!this.#viewport) return undefined;
    const { x, y, index } = this.layout;
    const [across, down] = this.#viewport.scales.map(({ domain }) => covering(domain));
    const ranges = { [x]: range(...across), [y]: range(...down) };
    const reversed = `${down[1] - 1}:${down[0] > 0 ? down[0] - 1 : ""}:-1`;
    const { cmap, scale } = this.#colouring;
    const png = {
      sel: select(index, this.#isUpward && y < x ? { ...ranges, [y]: reversed } : ranges),
      cmap,
      vmin: scale.domain[0],
      vmax: scale.domain[1],
      scale: store.state.log ? "log" : undefined,
    };
    return { sel: select(index, ranges), png };
  }

  /** @param {Point | undefined} point */
  #indexAt(point) {
    const frame = this.#viewport?.frame;
    if (!point || !frame?.contains(point)) return undefined;
    const { x, y, index } = this.layout;
    return index
      .with(x, Math.floor(frame.x.from(point.x)))
      .with(y, Math.floor(frame.y.from(point.y)));
  }

  /** @param {Point | undefined} point */
  #hover(point) {
    this.#pointer = point;
    const { chunks = false } = store.state;
    // Where there is no picture, even one value may be an expensive read.
    const index =
      this.status.phase !== "failed" && this.loader.shown.length > 0 && this.#indexAt(point);
    if (point && index) this.readout.show(index, chunks, point, this.surface);
    else this.readout.hide();
    if (chunks) this.surface.redraw();
  }

  /** @param {CanvasRenderingContext2D} context @param {Ink} ink */
  #paint(context, ink) {
    if (!this.#viewport) return;
    const { frame } = this.#viewport;
    const [{ x, y, index }, axes, { shown }] = [this.layout, this.#axes, this.loader];
    frame.clip(context, () => {
      paint.drawTiles(context, frame, shown, this.#colouring);
      const pointed = this.#indexAt(this.#pointer);
      if (store.state.chunks)
        paint.drawGrid(context, frame, axes, pointed && [pointed[x], pointed[y]]);
      if (store.state.series) paint.drawMarker(context, frame, [index[x], index[y]]);
      Object.assign(context, {
        globalCompositeOperation: "destination-over",
        fillStyle: ink.faint,
      });
      context.fillRect(frame.left, frame.top, frame.x.pixels, frame.y.pixels);
    });
    frame.drawBottomAxis(context, ink, axisTicks(axes[0], frame.x, 80), format.axisTitle(axes[0]));
    frame.drawUprightAxis(context, ink, axisTicks(axes[1], frame.y, 50), format.axisTitle(axes[1]));
    if (this.#distribution.min <= this.#distribution.max) {
      paint.drawColourBar(context, ink, frame, this.#colouring, format.symbol(this.array.units));
    } else if (shown.length > 0 && this.status.phase === "ready") {
      context.textAlign = "center";
      context.fillText(
        "Every value here is missing",
        (frame.left + frame.right) / 2,
        (frame.top + frame.bottom) / 2,
      );
    }
  }
}
