// Where each track lies on the timeline, and how its bars look.

/** @import { Row, Track } from "./types" */
/** @import { Store } from "./store.js" */
/** @import { Look } from "./paint.js" */
import { matchesOf } from "./actions.js";
import { labelChoices } from "./paint.js";
import { foundNodes } from "./search.js";
import { barsWithin } from "./tracks.js";
import { isComparison, onlyRun, shiftOf } from "./viewport.js";

export const AXIS_PX = 22;
const [HEADING_PX, OUTLINE_PX, WORK_PX, GAUGE_PX, BANDS_PX, GAP_PX] = [18, 16, 24, 24, 52, 2];
const [DOTS_PX, TALLEST_WORK_PX, USUAL_SPARE_PX] = [70, 140, 22];

/** @param {Track} track */
function heightOf({ isOutline, kind }) {
  if (kind === "gauge") return GAUGE_PX;
  if (kind === "latency") return DOTS_PX;
  return isOutline || kind === "runs" || kind === "nodes" ? OUTLINE_PX : WORK_PX;
}

/**
 * The tracks that have something to show: of concurrent runs, only those of the run on screen.
 * @param {Store} store
 * @param {number} session
 */
function shownTracks(store, session) {
  const [{ detail, runs }, run] = [store.page.sessions[session], onlyRun(store, session)];
  const hasRun = (/** @type {Track} */ track) => {
    const [first, last] = barsWithin(track, runs.start[run], runs.start[run] + runs.length[run]);
    return track.run.subarray(first, last).includes(run);
  };
  // A comparison has room for one level of modules, and the middle one usually has the layers.
  const level = Math.ceil(
    Math.max(...detail.tracks.map((one) => (one.kind === "module" ? one.level : 0))) / 2,
  );
  const tracks = detail.tracks.filter(
    (one) => !isComparison(store) || one.kind !== "module" || one.level === level,
  );
  // The picker names the run on screen, so a track for that would only take room.
  return tracks.filter(
    (track) => track.kind !== "change" && (run < 0 || (track.kind !== "session" && hasRun(track))),
  );
}

/**
 * @param {Store} store
 * @param {number | null} paneHeight If the user has set it. The tracks of nodes take what is spare.
 */
export function layOutRows(store, paneHeight) {
  const least = stackRows(store, 0);
  const growing = least.rows.filter(
    ({ track }) => track && heightOf(track) === WORK_PX && !track.gauge,
  );
  const sparePx =
    paneHeight === null ? USUAL_SPARE_PX * Number(!isComparison(store)) : paneHeight - least.height;
  const eachPx = Math.floor(sparePx / Math.max(growing.length, 1));
  return stackRows(store, Math.min(Math.max(eachPx, 0), TALLEST_WORK_PX - WORK_PX));
}

/**
 * @param {Store} store
 * @param {number} extraPx For each track of nodes.
 */
function stackRows(store, extraPx) {
  /** @type {Row[]} */
  const rows = [];
  let top = AXIS_PX;
  /** @type {(session: number, track: Track | null, height: number) => void} */
  const add = (session, track, least) => {
    const height = least + (least === WORK_PX && !track?.gauge ? extraPx : 0);
    rows.push({ session, track, top, height, shift: shiftOf(store, session) });
    top += height + GAP_PX;
  };
  const [a, b] = store.page.sessions.map((_, session) => shownTracks(store, session));
  if (b) add(0, null, HEADING_PX);
  for (const track of a) add(0, track, heightOf(track));
  if (b && store.page.pages) {
    add(1, null, HEADING_PX + 8);
    for (const track of b) add(1, track, heightOf(track));
  } else if (b) {
    // B mirrors A, so that the bands touch the nodes of both.
    add(0, null, BANDS_PX);
    rows[rows.length - 1].hasBands = true;
    for (const track of b.reverse()) add(1, track, heightOf(track));
    add(1, null, HEADING_PX);
  }
  return { rows, height: top + GAP_PX };
}

/**
 * The selected node, or in the other side of a comparison its matches.
 * @param {Store} store
 * @param {number} session
 */
function markedNodes(store, session) {
  const { selection } = store.state;
  if (!selection) return new Set();
  if (selection.session === session) return new Set([selection.node]);
  return new Set(matchesOf(store, selection.session, selection.node));
}

/**
 * @param {Store} store
 * @param {number} session
 * @param {Track} track
 * @param {ReturnType<typeof import("./theme.js").themeColours>} colours
 * @returns {Look}
 */
export function lookOf(store, session, track, colours) {
  const own = store.page.sessions[session];
  const labels = (/** @type {number} */ bar) => labelChoices(track, bar, own.nodes);
  if (track.isOutline) {
    const colour = () => colours.levels[track.level];
    return { colour, standsOut: () => false, labels, ink: () => colours.text };
  }
  const { keys, keyOfNode } = own.colourings[store.state.colourBy];
  const isFound = foundNodes(own, store.state.search);
  if (track.gauge) {
    const colour = (/** @type {number} */ bar) =>
      isFound && !isFound[track.node[bar]] ? colours.faded : colours.muted;
    return { colour, standsOut: () => false };
  }
  const marked = markedNodes(store, session);
  return {
    colour(bar) {
      const node = track.node[bar];
      if (isFound && !isFound[node]) return colours.faded;
      if (node >= 0) return keys[keyOfNode[node]].colour;
      return track.barColours?.[bar] ?? track.colour;
    },
    standsOut: (bar) =>
      isFound?.[track.node[bar]] === 1 || (marked.size > 0 && marked.has(track.node[bar])),
    isMarked: (bar) => marked.has(track.node[bar]),
    labels,
    ink: (bar) => (isFound && !isFound[track.node[bar]] ? colours.text : colours.onColour),
    markColour: colours.text,
  };
}
