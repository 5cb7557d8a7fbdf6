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
  return !track.isOutline && track.kind !== "gauge" && track.kind !== "change";
}

/**
 * A node's longest bar in a run; or, if it has none there, in the nearest run that has one.
 * @param {Session[]} sessions
 * @param {number} session
 * @param {number} node
 * @param {number} run
 * @returns {Place | null}
 */
export function placeOf(sessions, session, node, run) {
  let [best, bestDistance, bestLength] = [/** @type {Place | null} */ (null), Infinity, -1];
  for (const track of sessions[session].detail.tracks.filter(showsWork)) {
    for (let bar = track.node.indexOf(node); bar >= 0; bar = track.node.indexOf(node, bar + 1)) {
      const [distance, length] = [Math.abs(track.run[bar] - run), track.length[bar]];
      if (distance < bestDistance || (distance === bestDistance && length > bestLength)) {
        [best, bestDistance, bestLength] = [{ session, track, bar }, distance, length];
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
