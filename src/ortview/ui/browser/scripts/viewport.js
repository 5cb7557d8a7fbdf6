// Which stretch of time is on screen. A profile's window is in its session's time; a comparison's
// counts from the start of each side's run.

/** @import { Span } from "./types" */
/** @import { Store } from "./store.js" */
import { countUpTo } from "./tracks.js";

export const ZOOM_STEP = 1.6;
export const PAN_STEP = 0.15;
// Beyond this many times a run's length, the view is of the session rather than of the run.
const RUN_VIEW = 1.5;

/** @param {Store} store */
export function isComparison(store) {
  return store.page.sessions.length > 1;
}

/**
 * What to add to a session's times to get the window's.
 * @param {Store} store
 * @param {number} session
 */
export function shiftOf(store, session) {
  if (!isComparison(store)) return 0;
  const startUs = store.page.sessions[session].runs.start[store.state.runs[session]] ?? 0;
  return (session ? store.state.lineUpUs : 0) - startUs;
}

/**
 * The one run that a side shows, or -1 where the window reaches beyond it.
 * @param {Store} store
 * @param {number} session
 */
export function onlyRun(store, session) {
  const [[from, to], [start, end]] = [store.state.window, wholeRun(store)];
  const isWithin = isComparison(store) || (start <= from && to <= end + (end - start) * 1e-9);
  return isWithin && !store.page.pages ? store.state.runs[session] : -1;
}

/**
 * @param {Store} store
 * @returns {Span}
 */
export function wholeRun(store) {
  const { sessions } = store.page;
  const lengths = store.state.runs.map((run, session) => sessions[session].runs.length[run]);
  if (lengths[0] === undefined)
    return [sessions[0].extent[0], Math.max(...sessions.map(({ extent }) => extent[1]))];
  const { lineUpUs } = store.state;
  if (isComparison(store))
    return [Math.min(lineUpUs, 0), Math.max(lengths[0], lengths[1] + lineUpUs, 1)];
  const start = sessions[0].runs.start[store.state.runs[0]];
  return [start, start + Math.max(lengths[0], 1)];
}

/** @param {Store} store */
export function bounds(store) {
  return isComparison(store) ? wholeRun(store) : store.page.sessions[0].extent;
}

/** @param {Store} store */
export function isOnSession(store) {
  const [[from, to], [start, end]] = [store.state.window, wholeRun(store)];
  return to - from > RUN_VIEW * (end - start) || from > end || to < start;
}

/**
 * What the axis counts from.
 * @param {Store} store
 */
export function origin(store) {
  return isComparison(store) || isOnSession(store) ? 0 : wholeRun(store)[0];
}

/**
 * Shows a stretch, as nearly as the bounds allow. The run on screen is the one under its middle.
 * @param {Store} store
 * @param {Span} wanted
 */
export function show(store, [from, to]) {
  const [first, last] = bounds(store);
  const length = Math.min(Math.max(to - from, 1), last - first);
  const start = Math.min(Math.max(from, first), last - length);
  const middle = start + length / 2;
  const [runStart, runEnd] = wholeRun(store);
  let { runs } = store.state;
  if (!isComparison(store) && (middle < runStart || middle > runEnd)) {
    const every = store.page.sessions[0].runs;
    const run = countUpTo(every.start, middle) - 1;
    const isInRun = run >= 0 && middle <= every.start[run] + every.length[run];
    if (isInRun && length <= RUN_VIEW * every.length[run]) runs = [run];
  }
  store.set({ runs, window: [start, start + length] });
}

/**
 * @param {Store} store
 * @param {number} factor How many times as long the window gets.
 * @param {number} atShare The place across the width that stays where it is.
 */
export function zoom(store, factor, atShare) {
  const [from, to] = store.state.window;
  const length = Math.max((to - from) * factor, 1);
  const start = from + atShare * (to - from - length);
  show(store, [start, start + length]);
}

/**
 * @param {Store} store
 * @param {number} share Of the width.
 */
export function pan(store, share) {
  const [from, to] = store.state.window;
  show(store, [from + share * (to - from), to + share * (to - from)]);
}
