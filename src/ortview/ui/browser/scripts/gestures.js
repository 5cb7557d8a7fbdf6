// Wheel, drag, pinch and keys on the timeline.

/** @import { Store } from "./store.js" */
import { fitRun, stepCall, stepRuns, zoomTo } from "./actions.js";
import { PAN_STEP, ZOOM_STEP, bounds, pan, show, zoom } from "./viewport.js";

const CLICK_SLACK_PX = 4;
const WHEEL_PX_A_STEP = 200;
const PX_A_LINE = 30;
// As in the styles, where the frame gives way to a page that scrolls.
const NARROW = "(max-width: 519px)";

/**
 * @typedef {object} Surface
 * @property {HTMLCanvasElement} canvas
 * @property {(event: MouseEvent) => number} shareAt Across the tracks, from 0 to 1.
 * @property {(event: MouseEvent) => boolean} isOnAxis
 * @property {(event: MouseEvent) => void} click
 * @property {(event: MouseEvent) => void} doubleClick
 * @property {(event: MouseEvent | null) => void} hover
 */

/**
 * @param {Store} store
 * @param {Surface} surface
 */
function listenToWheel(store, { canvas, shareAt, hover }) {
  const onWheel = (/** @type {WheelEvent} */ event) => {
    const canPageScroll = store.host.isInPage || matchMedia(NARROW).matches;
    if (shareAt(event) < 0 && !event.ctrlKey) return; // over the names, it scrolls the tracks
    if (canPageScroll && !event.ctrlKey && !canvas.matches(":focus")) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PX_A_LINE;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      pan(store, ((event.deltaX || event.deltaY) * unit) / canvas.clientWidth);
    } else {
      // A touchpad's pinch arrives as a wheel with Ctrl held, in much smaller steps.
      const steps = (event.deltaY * unit * (event.ctrlKey ? 4 : 1)) / WHEEL_PX_A_STEP;
      zoom(store, ZOOM_STEP ** steps, shareAt(event));
    }
    hover(null);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

/**
 * One pointer pans, or with Shift or from the axis measures. Two zoom.
 * @param {Store} store
 * @param {Surface} surface
 */
function listenToPointers(store, { canvas, shareAt, isOnAxis, click, doubleClick, hover }) {
  /** @type {Map<number, number>} */
  const shares = new Map();
  /** @type {number | null} */
  let measuringFromUs = null;
  let [downX, hasMoved] = [0, false];
  const timeAt = (/** @type {MouseEvent} */ event) => {
    const [from, to] = store.state.window;
    return from + shareAt(event) * (to - from);
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
    shares.set(event.pointerId, shareAt(event));
    [downX, hasMoved] = [event.clientX, shares.size > 1];
    measuringFromUs = event.shiftKey || isOnAxis(event) ? timeAt(event) : null;
  });
  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [shares.get(event.pointerId), shareAt(event)];
    if (before === undefined) return hover(event);
    hasMoved ||= Math.abs(event.clientX - downX) > CLICK_SLACK_PX;
    if (!hasMoved) return;
    hover(null);
    shares.set(event.pointerId, now);
    const other = [...shares].find(([id]) => id !== event.pointerId)?.[1];
    if (other !== undefined) {
      if (now !== other) zoom(store, Math.abs((before - other) / (now - other)), other);
    } else if (measuringFromUs === null) {
      pan(store, before - now);
    } else {
      const ends = [measuringFromUs, timeAt(event)];
      store.set({ measured: [Math.min(...ends), Math.max(...ends)] });
    }
  });
  canvas.addEventListener("pointerup", (event) => {
    if (shares.delete(event.pointerId) && !hasMoved) click(event);
  });
  canvas.addEventListener("pointercancel", (event) => shares.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => hover(null));
  canvas.addEventListener("dblclick", doubleClick);
}

/**
 * @param {Store} store
 * @param {Surface} surface
 */
export function listenToGestures(store, surface) {
  listenToWheel(store, surface);
  listenToPointers(store, surface);
}

/**
 * The keys that move the timeline, with what each does.
 * @param {Store} store
 * @param {() => number} zoomShare The place across the width to zoom about.
 * @returns {Record<string, () => void>}
 */
export function timelineKeys(store, zoomShare) {
  const zoomIn = () => zoom(store, 1 / ZOOM_STEP, zoomShare());
  const zoomOut = () => zoom(store, ZOOM_STEP, zoomShare());
  return {
    w: zoomIn,
    "+": zoomIn,
    s: zoomOut,
    "-": zoomOut,
    a: () => pan(store, -PAN_STEP),
    d: () => pan(store, PAN_STEP),
    0: () => fitRun(store),
    z: () => show(store, bounds(store)),
    f: () => store.state.place && zoomTo(store, store.state.place),
    "[": () => stepRuns(store, -1),
    "]": () => stepRuns(store, 1),
    ",": () => stepCall(store, -1),
    ".": () => stepCall(store, 1),
  };
}
