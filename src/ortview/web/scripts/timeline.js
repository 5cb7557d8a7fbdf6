// The timeline: an axis and a row for each track, on a canvas.

/** @import { Place, Row } from "./types" */
/** @import { Store } from "./store.js" */
import { clearSelection, selectPlace } from "./actions.js";
import { callFacts } from "./details.js";
import { element, freshContext, onWidth, onceAFrame } from "./dom.js";
import { duration, ticks } from "./format.js";
import { listenToGestures } from "./gestures.js";
import { fittingLabel, paintTrack } from "./paint.js";
import { AXIS_PX, layOutRows, lookOf } from "./rows.js";
import { themeColours } from "./theme.js";
import { barsWithin } from "./tracks.js";
import { isComparison, origin } from "./viewport.js";

const PX_A_TICK = 90;
const REACH_PX = 3;

/**
 * The room for the tracks' titles, which in an application are models' names.
 * @param {Store} store
 * @param {number} width
 */
export function gutterPx(store, width) {
  if (store.page.pages) return Math.min(Math.round(width / 5), 170);
  return width < 520 ? 54 : 76;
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
      ],
      redraw,
    );
    onWidth(this.element, (width) => {
      this.#width = width;
      redraw();
    });
    listenToGestures(store, {
      canvas: this.#canvas,
      shareAt: (event) => this.#shareAt(event),
      isOnAxis: (event) => this.#yOf(event) < AXIS_PX,
      hover: (event) => this.#hover(event),
      click: (event) => {
        const place = this.#placeAt(event);
        if (place) selectPlace(store, place);
        else clearSelection(store);
        this.#hover(null);
      },
    });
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

  /** @param {Row} row */
  #onlyRun(row) {
    return isComparison(this.#store) && !this.#store.page.pages ? this.#store.state.runs[row.session] : -1;
  }

  /**
   * The bar under the pointer, or else the longest within a few pixels.
   * @param {MouseEvent} event
   * @returns {Place | null}
   */
  #placeAt(event) {
    const [y, share] = [this.#yOf(event), this.#shareAt(event)];
    const row = this.#rows.find((one) => y >= one.top && y < one.top + one.height);
    if (!row?.track || share < 0) return null;
    const { track, session } = row;
    const [from, to] = this.#store.state.window;
    const atUs = from + share * (to - from) - row.shift;
    for (const reachUs of [0, (REACH_PX * (to - from)) / this.#width]) {
      const [first, last] = barsWithin(track, atUs - reachUs, atUs + reachUs);
      let best = -1;
      for (let bar = first; bar < last; bar++) {
        const isShown = this.#onlyRun(row) < 0 || track.run[bar] === this.#onlyRun(row);
        if (isShown && (best < 0 || track.length[bar] > track.length[best])) best = bar;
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
    this.#tooltip.replaceChildren(
      element("b", {}, title),
      ...lines.map((line) => element("div", {}, line)),
    );
    const x = event.clientX - this.#canvas.getBoundingClientRect().left;
    const left = Math.min(x + 12, this.#width - this.#tooltip.offsetWidth);
    this.#tooltip.style.left = `${Math.max(left, 0)}px`;
    this.#tooltip.style.top = `${this.#yOf(event) + 18}px`;
  }

  #draw() {
    if (!this.#width) return;
    const { rows, height } = layOutRows(this.#store);
    this.#rows = rows;
    const context = freshContext(this.#canvas, this.#width, height);
    const colours = themeColours(this.element);
    this.#drawAxis(context, colours, height);
    this.#drawSelection(context, colours, height);
    for (const row of rows) this.#drawRow(context, colours, row);
    this.#drawMeasure(context, colours, height);
    this.#canvas.dataset.window = this.#store.state.window.map(Math.round).join(" ");
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {ReturnType<typeof themeColours>} colours
   * @param {number} height
   */
  #drawAxis(context, colours, height) {
    const [[from, to], originUs] = [this.#store.state.window, origin(this.#store)];
    const most = (this.#width - this.#left) / PX_A_TICK;
    for (const { at, label } of ticks(from - originUs, to - originUs, most)) {
      const x = Math.round(this.#xOf(at + originUs));
      context.fillStyle = colours.panel;
      context.fillRect(x, 4, 1, height - 4);
      context.fillStyle = colours.muted;
      if (x + 4 + context.measureText(label).width <= this.#width)
        context.fillText(label, x + 4, 11);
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
    if (!track) {
      const title = `${this.#store.page.sessions[session].name}, run ${runs[session]}`;
      context.fillText(fittingLabel(context, [title], this.#width), 0, top + height / 2 + 2);
      return;
    }
    context.fillText(fittingLabel(context, [track.title], this.#left - 4), 0, top + height / 2);
    const [left, width] = [this.#left, this.#width - this.#left];
    const [fromUs, toUs] = [window[0] - shift, window[1] - shift];
    const frame = { context, left, width, top, height, fromUs, toUs, onlyRun: this.#onlyRun(row) };
    paintTrack(frame, track, lookOf(this.#store, session, track, colours));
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
