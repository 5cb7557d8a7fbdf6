// The timeline: an axis and a row for each track, on a canvas.

/** @import { Place, Row } from "./types" */
/** @import { Store } from "./store.js" */
import { clearSelection, fitRun, openRun, selectPlace, zoomTo } from "./actions.js";
import { bandsOf, paintBands } from "./bands.js";
import { callFacts } from "./details.js";
import { element, freshContext, onWidth, onceAFrame } from "./dom.js";
import { duration, ticks } from "./format.js";
import { listenToGestures } from "./gestures.js";
import { dotShare, fittingLabel, paintDots, paintLevel, paintTrack } from "./paint.js";
import { AXIS_PX, layOutRows, lookOf } from "./rows.js";
import { themeColours } from "./theme.js";
import { barsOfCall, barsWithin, isInRun, placeOf, showsWork, workOf } from "./tracks.js";
import { isComparison, onlyRun, origin } from "./viewport.js";

const PX_A_TICK = 90;
const REACH_PX = 3;
const SHORT_TITLE_LETTERS = 8;
const [MOST_ARROWS, ARROW_PX] = [12, 7];

/**
 * The room for the tracks' titles, which in an application are models' names.
 * @param {Store} store
 * @param {number} width
 */
export function gutterPx(store, width) {
  if (store.page.pages) return Math.min(Math.round(width / 5), 170);
  return width < 520 ? 58 : 104;
}

export class Timeline {
  #store;
  #canvas = element("canvas", { tabindex: "0", role: "img", "aria-label": "Timeline" });
  #tooltip = element("div", { class: "ov-tooltip", hidden: "" });
  #width = 0;
  /** @type {Row[]} */
  #rows = [];
  /** @type {number | null} */
  #pointerShare = null;
  element = element("div", { class: "ov-timeline" }, this.#canvas, this.#tooltip);
  pane = element("div", { class: "ov-tracks" });

  /** @param {Store} store */
  constructor(store) {
    this.#store = store;
    const redraw = onceAFrame(() => this.#draw());
    store.watch(
      [
        "window",
        "runs",
        "selection",
        "place",
        "measured",
        "colourBy",
        "search",
        "isDark",
        "fetches",
        "lineUpUs",
      ],
      redraw,
    );
    onWidth(this.element, (width) => {
      this.#width = width;
      redraw();
    });
    this.pane.append(this.element);
    this.pane.addEventListener("scroll", redraw);
    new ResizeObserver(redraw).observe(this.pane);
    listenToGestures(store, {
      canvas: this.#canvas,
      shareAt: (event) => this.#shareAt(event),
      isOnAxis: (event) => this.#yOf(event) < this.pane.scrollTop + AXIS_PX,
      hover: (event) => this.#hover(event),
      click: (event) => {
        const place = this.#placeAt(event);
        if (place?.track.kind === "gauge") selectPlace(store, this.#callUnder(place));
        else if (place?.track.kind === "change") this.#chooseBand(place);
        else if (place) selectPlace(store, place);
        else clearSelection(store);
        this.#hover(null);
      },
      doubleClick: (event) => {
        const place = this.#placeAt(event);
        if (place && (place.track.opens?.[place.bar] ?? -1) >= 0) openRun(store, place);
        else if (place) zoomTo(store, place);
        else fitRun(store);
      },
    });
  }

  /**
   * The call that a bar of a gauge is about.
   * @param {Place} place
   */
  #callUnder(place) {
    const { session, track, bar } = place;
    return (
      placeOf(
        this.#store.page.sessions,
        session,
        track.node[bar],
        track.run[bar],
        track.call[bar],
      ) ?? place
    );
  }

  /**
   * Selects the longest call of A under a band.
   * @param {Place} place
   */
  #chooseBand({ track, bar }) {
    const [from, to] = [track.start[bar], track.start[bar] + track.length[bar]];
    let best = null;
    for (const lane of this.#store.page.sessions[0].detail.tracks.filter(showsWork)) {
      const [first, last] = barsWithin(lane, from, to);
      for (let own = first; own < last; own++) {
        const isInside =
          lane.start[own] >= from && lane.start[own] < to && lane.run[own] === track.run[bar];
        if (isInside && (!best || workOf(lane, own) > workOf(best.track, best.bar)))
          best = { session: 0, track: lane, bar: own };
      }
    }
    if (best) selectPlace(this.#store, best);
  }

  /**
   * @param {Row} row
   * @param {MouseEvent} event
   */
  #bandAt(row, event) {
    const x = event.clientX - this.#canvas.getBoundingClientRect().left;
    const context = /** @type {CanvasRenderingContext2D} */ (element("canvas").getContext("2d"));
    context.lineWidth = 2 * REACH_PX;
    const bands = bandsOf(this.#store, row, this.#left, this.#width - this.#left);
    return (
      bands.find(({ shape }) => context.isPointInPath(shape, x, this.#yOf(event))) ??
      bands.find(({ shape }) => context.isPointInStroke(shape, x, this.#yOf(event)))
    );
  }

  /** Keys zoom about the pointer, else about the selected call, else about the middle. */
  zoomShare() {
    const { place, window } = this.#store.state;
    const row = this.#rows.find((one) => one.track === place?.track);
    if (this.#pointerShare !== null || !place || !row) return this.#pointerShare ?? 0.5;
    const middleUs = place.track.start[place.bar] + place.track.length[place.bar] / 2 + row.shift;
    const share = (middleUs - window[0]) / (window[1] - window[0]);
    return share >= 0 && share <= 1 ? share : 0.5;
  }

  get #left() {
    return gutterPx(this.#store, this.#width);
  }

  /** @param {MouseEvent} event */
  #shareAt(event) {
    const x = event.clientX - this.#canvas.getBoundingClientRect().left;
    return (x - this.#left) / (this.#width - this.#left);
  }

  /** @param {MouseEvent} event */
  #yOf(event) {
    return event.clientY - this.#canvas.getBoundingClientRect().top;
  }

  /** @param {number} timeUs */
  #xOf(timeUs) {
    const [from, to] = this.#store.state.window;
    return this.#left + ((timeUs - from) / (to - from)) * (this.#width - this.#left);
  }

  /**
   * The bar under the pointer, or else the longest within a few pixels.
   * @param {MouseEvent} event
   * @returns {Place | null}
   */
  #placeAt(event) {
    const [y, share] = [this.#yOf(event), this.#shareAt(event)];
    const row = this.#rows.find((one) => y >= one.top && y < one.top + one.height);
    if (share < 0 || y < this.pane.scrollTop + AXIS_PX) return null;
    if (row?.hasBands) return this.#bandAt(row, event)?.place ?? null;
    if (!row?.track) return null;
    const { track, session } = row;
    const [from, to] = this.#store.state.window;
    const atUs = from + share * (to - from) - row.shift;
    const run = onlyRun(this.#store, session);
    const weight = (/** @type {number} */ bar) =>
      track.kind === "latency"
        ? -Math.abs(row.top + dotShare(track, bar) * row.height - y)
        : track.length[bar];
    for (const reachUs of [0, (REACH_PX * (to - from)) / this.#width]) {
      const [first, last] = barsWithin(track, atUs - reachUs, atUs + reachUs);
      let best = -1;
      for (let bar = first; bar < last; bar++) {
        if (isInRun(track, bar, run) && (best < 0 || weight(bar) > weight(best))) best = bar;
      }
      if (best >= 0) return { session, track, bar: best };
    }
    return null;
  }

  /** @param {MouseEvent | null} event */
  #hover(event) {
    const place = event && this.#placeAt(event);
    this.#pointerShare = event ? Math.max(this.#shareAt(event), 0) : null;
    this.#tooltip.hidden = !place;
    if (!event || !place) return;
    const [title, ...lines] = callFacts(this.#store, place);
    const bands = this.#rows.find((row) => row.hasBands);
    if (bands && place.track.kind === "change") {
      const [a, b] = this.#bandAt(bands, event)?.lengthsUs.map(duration) ?? [];
      lines.push(`In the runs on screen, it takes ${a} in A and ${b} in B`);
    }
    this.#tooltip.replaceChildren(
      element("b", {}, title),
      ...lines.map((line) => element("div", {}, line)),
    );
    // It is placed in the frame, since the timeline's own pane would cut it off.
    const frame = this.#tooltip.offsetParent?.getBoundingClientRect() ?? new DOMRect();
    const left = Math.min(event.clientX - frame.left + 12, frame.width - this.#tooltip.offsetWidth);
    this.#tooltip.style.left = `${Math.max(left, 0)}px`;
    this.#tooltip.style.top = `${event.clientY - frame.top + 18}px`;
  }

  #draw() {
    if (!this.#width) return;
    const { rows, height } = layOutRows(
      this.#store,
      this.pane.dataset.isSized ? this.pane.clientHeight : null,
    );
    this.#rows = rows;
    const context = freshContext(this.#canvas, this.#width, height);
    const colours = themeColours(this.element);
    this.#drawAxis(context, colours, 0, height);
    this.#drawSelection(context, colours, height);
    for (const row of rows) this.#drawRow(context, colours, row);
    this.#drawArrows(context, colours);
    if (this.pane.scrollTop) {
      context.fillStyle = colours.background;
      context.fillRect(0, this.pane.scrollTop, this.#width, AXIS_PX);
      this.#drawAxis(context, colours, this.pane.scrollTop, AXIS_PX);
    }
    this.#drawMeasure(context, colours, height);
    this.#canvas.dataset.window = this.#store.state.window.map(Math.round).join(" ");
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {ReturnType<typeof themeColours>} colours
   * @param {number} top
   * @param {number} height
   */
  #drawAxis(context, colours, top, height) {
    const [[from, to], originUs] = [this.#store.state.window, origin(this.#store)];
    const most = (this.#width - this.#left) / PX_A_TICK;
    for (const { at, label } of ticks(from - originUs, to - originUs, most)) {
      const x = Math.round(this.#xOf(at + originUs));
      context.fillStyle = colours.panel;
      context.fillRect(x, top + 4, 1, height - 4);
      context.fillStyle = colours.muted;
      if (x + 4 + context.measureText(label).width <= this.#width)
        context.fillText(label, x + 4, top + 11);
    }
  }

  /**
   * A band behind the selected call, which shows what else went on at that time.
   * @param {CanvasRenderingContext2D} context
   * @param {ReturnType<typeof themeColours>} colours
   * @param {number} height
   */
  #drawSelection(context, colours, height) {
    const { place } = this.#store.state;
    const row = this.#rows.find((one) => one.track === place?.track);
    if (!place || !row || isComparison(this.#store)) return;
    const startUs = place.track.start[place.bar];
    const [start, end] = [startUs, startUs + place.track.length[place.bar]].map((timeUs) =>
      Math.max(this.#xOf(timeUs), this.#left),
    );
    context.fillStyle = colours.cursor;
    context.fillRect(start, AXIS_PX - 4, end - start, height);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {ReturnType<typeof themeColours>} colours
   * @param {Row} row
   */
  #drawRow(context, colours, row) {
    const { session, track, top, height, shift } = row;
    const { window, runs } = this.#store.state;
    context.fillStyle = track?.isOutline ? colours.muted : colours.text;
    const [left, width] = [this.#left, this.#width - this.#left];
    if (row.hasBands) {
      context.fillText("change", 0, top + height / 2);
      paintBands(this.#store, context, row, { left, width, ink: colours.text });
      return;
    }
    if (!track) {
      const { name } = this.#store.page.sessions[session];
      const title = this.#store.page.pages ? name : `${name}, run ${runs[session]}`;
      context.fillText(fittingLabel(context, [title], this.#width), 0, top + height - 8);
      return;
    }
    // The names of an application's models often differ only at the end.
    const titles = [track.title, `…${track.title.slice(-SHORT_TITLE_LETTERS)}`];
    const titleY = track.gauge ? top + Math.max(height / 2, 17) : top + height / 2;
    const isRepeated =
      track.isOutline && this.#rows[this.#rows.indexOf(row) - 1]?.track?.title === track.title;
    if (!isRepeated) context.fillText(fittingLabel(context, titles, left - 4), 0, titleY);
    if (track.gauge) {
      const { topLabel, bottom } = track.gauge;
      context.fillStyle = colours.muted;
      context.textAlign = "right";
      context.fillText(topLabel, left - 4, top + 5);
      if (track.kind === "latency") context.fillText(duration(bottom), left - 4, top + height - 5);
      context.textAlign = "left";
      context.fillStyle = colours.faded;
      context.fillRect(left, top, width, 0.5);
    }
    const [fromUs, toUs] = [window[0] - shift, window[1] - shift];
    const frame = {
      context,
      left,
      width,
      top,
      height,
      fromUs,
      toUs,
      onlyRun: onlyRun(this.#store, session),
    };
    if (track.kind === "latency") paintDots(frame, track);
    else if (track.gauge?.unit === "bytes") paintLevel(frame, track, colours.muted);
    else paintTrack(frame, track, lookOf(this.#store, session, track, colours));
  }

  /**
   * From the selected call's launch to each of its kernels.
   * @param {CanvasRenderingContext2D} context
   * @param {ReturnType<typeof themeColours>} colours
   */
  #drawArrows(context, colours) {
    const { place } = this.#store.state;
    const own = this.#store.page.sessions[place?.session ?? 0];
    /** @type {(kind: string) => { x: number, row: Row }[]} */
    const ends = (kind) =>
      barsOfCall(own, place?.track.call[place.bar] ?? -1, kind).flatMap(({ track, bar }) => {
        const row = this.#rows.find((one) => one.track === track);
        return row ? [{ x: this.#xOf(track.start[bar] + row.shift) + 1, row }] : [];
      });
    const [[launch], kernels] = [ends("host"), ends("device").slice(0, MOST_ARROWS)];
    this.#canvas.dataset.arrows = String(launch ? kernels.length : 0);
    if (!launch) return;
    context.save();
    context.beginPath();
    context.rect(this.#left, 0, this.#width, this.#canvas.height);
    context.clip();
    context.strokeStyle = context.fillStyle = colours.text;
    context.lineWidth = 1.25;
    for (const { x, row } of kernels) {
      const [fromY, toY] = [launch.row, row].map(({ top, height }) => top + height / 2);
      const back = Math.sign(fromY - toY) * ARROW_PX;
      context.stroke(
        new Path2D(`M${launch.x} ${fromY} C${launch.x} ${toY} ${x} ${fromY} ${x} ${toY + back}`),
      );
      context.fill(new Path2D(`M${x} ${toY} l-4 ${back} h8 z`));
    }
    context.restore();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {ReturnType<typeof themeColours>} colours
   * @param {number} height
   */
  #drawMeasure(context, colours, height) {
    const { measured } = this.#store.state;
    if (!measured) return;
    const [start, end] = measured.map((timeUs) => Math.max(this.#xOf(timeUs), this.#left));
    context.fillStyle = colours.accent;
    context.globalAlpha = 0.2;
    context.fillRect(start, 0, end - start, height);
    context.globalAlpha = 1;
    const label = duration(measured[1] - measured[0]);
    const width = context.measureText(label).width + 10;
    const x = Math.min(Math.max((start + end - width) / 2, 0), this.#width - width);
    context.fillRect(x, 2, width, 17);
    context.fillStyle = colours.panel;
    context.fillText(label, x + 5, 11);
  }
}
