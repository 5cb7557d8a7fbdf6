// Finding bars in tracks.

/** @import { Numbers, Place, Session, Track } from "./types" */

/**
 * How many of some rising values are at most `value`.
 * @param {Numbers} values
 * @param {number} value
 */
export function countUpTo(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The first bar that touches a stretch of time, and the one after the last.
 * @param {Track} track
 * @param {number} fromUs
 * @param {number} toUs
 */
export function barsWithin(track, fromUs, toUs) {
  let first = Math.max(countUpTo(track.start, fromUs) - 1, 0);
  if (track.start[first] + track.length[first] < fromUs) first += 1;
  return [first, countUpTo(track.start, toUs)];
}

/**
 * @param {Track} track
 * @param {number} bar
 */
export function workOf(track, bar) {
  return track.length[bar] - track.idle[bar];
}

/**
 * @param {Track} track
 * @param {number} bar
 */
export function ownLabel(track, bar) {
  return track.labels && track.label ? track.labels[track.label[bar]] : "";
}

/**
 * Whether its bars are the calls themselves, and not something about them.
 * @param {Track} track
 */
export function showsWork(track) {
  return !track.isOutline && !["gauge", "latency", "change"].includes(track.kind);
}

/**
 * A node's longest bar in a run, or that of one of its calls.
 * @param {Session[]} sessions
 * @param {number} session
 * @param {number} node
 * @param {number} run
 * @param {number} call
 * @returns {Place | null}
 */
export function placeOf(sessions, session, node, run, call = -1) {
  let [best, bestLength] = [/** @type {Place | null} */ (null), -1];
  for (const track of sessions[session].detail.tracks.filter(showsWork)) {
    for (let bar = track.node.indexOf(node); bar >= 0; bar = track.node.indexOf(node, bar + 1)) {
      const isWanted = track.run[bar] === run && (call < 0 || track.call[bar] === call);
      if (isWanted && track.length[bar] > bestLength) {
        [best, bestLength] = [{ session, track, bar }, track.length[bar]];
      }
    }
  }
  return best;
}

/**
 * @param {Session} session
 * @param {number} node
 */
export function timeByRun(session, node) {
  const timesUs = new Float64Array(session.runs.start.length);
  for (const track of session.detail.tracks) {
    for (let bar = track.node.indexOf(node); bar >= 0; bar = track.node.indexOf(node, bar + 1)) {
      timesUs[track.run[bar]] += workOf(track, bar);
    }
  }
  return timesUs;
}

/**
 * @param {Session} session
 * @param {number} run
 */
export function hasCallsOf(session, run) {
  return session.detail.runs === null || session.detail.runs.includes(run);
}

/**
 * Every bar of a call in the tracks of one kind.
 * @param {Session} session
 * @param {number} call
 * @param {string} kind
 */
export function barsOfCall({ detail }, call, kind) {
  return detail.tracks.flatMap((track) => {
    const bars = [];
    if (call >= 0 && track.kind === kind) {
      for (let bar = -1; (bar = track.call.indexOf(call, bar + 1)) >= 0;) bars.push(bar);
    }
    return bars.map((bar) => ({ track, bar }));
  });
}

/**
 * Whether a bar is shown where only one run is, or all of them at -1.
 * @param {Track} track
 * @param {number} bar
 * @param {number} run
 */
export function isInRun(track, bar, run) {
  return run < 0 || track.run[bar] === run || track.run[bar] < 0;
}
