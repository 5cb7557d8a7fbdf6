// What a click on anything does: pick a run, or select a node everywhere.

/** @import { Place } from "./types" */
/** @import { Store } from "./store.js" */
import { addStarts, unpack } from "./decode.js";
import { hasCallsOf, placeOf } from "./tracks.js";
import { shiftOf, show, wholeRun } from "./viewport.js";

// A selected call fills at least this share of the width, and keeps its neighbours in view.
const CLOSE_UP_SHARE = 1 / 6;

/**
 * @param {Store} store
 * @param {number} session
 * @param {number} run
 */
async function fetchRun(store, session, run) {
  if (!store.host.ask || hasCallsOf(store.page.sessions[session], run)) return;
  const detail = await unpack(await store.host.ask({ want: "tracks", session, run }));
  if (store.state.runs[session] !== run) return;
  store.page.sessions[session].detail = addStarts(detail);
  store.set({ fetches: store.state.fetches + 1, place: selectedPlace(store) });
}

/**
 * Where there is a kernel, asks it for the calls of any run on screen that the page lacks.
 * @param {Store} store
 */
export function fetchMissingRuns(store) {
  store.watch(["runs"], () => store.state.runs.forEach((run, n) => fetchRun(store, n, run)));
}

/** @param {Store} store */
function selectedPlace(store) {
  const { selection, runs } = store.state;
  if (!selection) return null;
  const { session, node, call } = selection;
  const find = (one = -1) => placeOf(store.page.sessions, session, node, runs[session], one);
  return find(call) ?? find();
}

/**
 * @param {Store} store
 * @param {number} session
 * @param {number} run
 */
function setRun(store, session, run) {
  if (run >= 0 && store.state.runs[session] !== run) {
    store.set({ runs: store.state.runs.map((old, n) => (n === session ? run : old)) });
  }
}

/**
 * @param {Store} store
 * @param {number} session
 * @param {number} run
 */
export function showRun(store, session, run) {
  setRun(store, session, Math.min(run, store.page.sessions[session].runs.start.length - 1));
  store.set({ place: selectedPlace(store), measured: null, lineUpUs: 0 });
  show(store, wholeRun(store));
}

/**
 * @param {Store} store
 * @param {number} step
 */
export function stepRuns(store, step) {
  store.state.runs.forEach((run, session) => showRun(store, session, run + step));
}

/**
 * In a comparison, the other side's nodes that match one.
 * @param {Store} store
 * @param {number} session
 * @param {number} node
 */
export function matchesOf(store, session, node) {
  const own = store.page.sessions[session].match?.[node] ?? -1;
  const others = store.page.sessions[1 - session]?.match;
  /** @type {number[]} */
  const found = [];
  if (own >= 0) others?.forEach((match, other) => match === own && found.push(other));
  return found;
}

/**
 * In a comparison, the other side's call that matches one.
 * @param {Store} store
 * @param {Place} place
 */
export function matchingPlace(store, { session, track, bar }) {
  const [other, { sessions }] = [1 - session, store.page];
  const places = matchesOf(store, session, track.node[bar]).flatMap(
    (node) => placeOf(sessions, other, node, store.state.runs[other]) ?? [],
  );
  return places.sort((a, b) => b.track.length[b.bar] - a.track.length[a.bar])[0] ?? null;
}

/**
 * Moves B so that a call and its match start at the same place. Null moves it back.
 * @param {Store} store
 * @param {Place | null} place
 */
export function lineUp(store, place) {
  store.set({ lineUpUs: 0 });
  const match = place && matchingPlace(store, place);
  if (!place || !match) return;
  const [a, b] = (place.session ? [match, place] : [place, match]).map(
    ({ session, track, bar }) => track.start[bar] + shiftOf(store, session),
  );
  store.set({ lineUpUs: a - b });
}

/**
 * @param {Store} store
 * @param {Place} place
 */
export function zoomTo(store, place) {
  lineUp(store, place);
  const match = matchingPlace(store, place);
  const places = match ? [place, match] : [place];
  const starts = places.map(
    ({ session, track, bar }) => track.start[bar] + shiftOf(store, session),
  );
  const ends = places.map(({ track, bar }, n) => starts[n] + Math.max(track.length[bar], 1));
  const [start, end] = [Math.min(...starts), Math.max(...ends)];
  const [runStart, runEnd] = wholeRun(store);
  const closeUp = Math.min((ends[0] - starts[0]) / CLOSE_UP_SHARE, runEnd - runStart);
  const length = place.track.isOutline ? end - start : Math.max(closeUp, (end - start) * 1.1);
  let from = (start + end - length) / 2;
  if (start >= runStart && end <= runEnd && length <= runEnd - runStart) {
    from = Math.min(Math.max(from, runStart), runEnd - length);
  }
  show(store, [from, from + length]);
}

/**
 * This leaves the window where it is.
 * @param {Store} store
 * @param {Place} place
 */
export function selectPlace(store, place) {
  const node = place.track.node[place.bar];
  if (!store.page.pages) setRun(store, place.session, place.track.run[place.bar]);
  if (node >= 0) store.set({ selection: { session: place.session, node }, place, measured: null });
  else store.set({ selection: null, place, measured: null });
}

/**
 * @param {Store} store
 * @param {Place} place
 */
function goTo(store, place) {
  selectPlace(store, place);
  zoomTo(store, place);
}

/**
 * @param {Store} store
 * @param {string} op
 */
export function filterByOp(store, op) {
  store.set({ search: `op:${op.replaceAll(" ", "-")}` });
}

/**
 * @param {Store} store
 * @param {number} session
 * @param {number} node
 * @param {number} [run] By default the one on screen, or the typical one if the node ran only there.
 * @param {number} [call]
 */
export function selectNode(store, session, node, run, call) {
  const { sessions } = store.page;
  const runs =
    run === undefined ? [store.state.runs[session], sessions[session].runs.typical] : [run];
  const place = runs.map((one) => placeOf(sessions, session, node, one, call)).find(Boolean);
  if (place) return goTo(store, place);
  store.set({ selection: { session, node, call }, place: null, measured: null });
  if (run !== undefined) showRun(store, session, run);
}

/**
 * Selects the next or the previous call on the selected one's track.
 * @param {Store} store
 * @param {number} step
 */
export function stepCall(store, step) {
  const { place } = store.state;
  const { ranked } = store.page.sessions[0].nodes;
  if (!place) {
    if (ranked.length) selectNode(store, 0, ranked[0]);
  } else if (place.bar + step >= 0 && place.bar + step < place.track.start.length) {
    goTo(store, { ...place, bar: place.bar + step });
  }
}

/** @param {Store} store */
export function fitRun(store) {
  store.set({ lineUpUs: 0 });
  show(store, wholeRun(store));
}

/** @param {Store} store */
export function clearSelection(store) {
  store.set({ selection: null, place: null, measured: null });
}

/**
 * Shows one of an application's sessions, if the page carries it.
 * @param {Store} store
 * @param {number | null | undefined} position
 * @param {number} [run] Of that session. It is -1 for a run without nodes, which opens nothing.
 * @param {number} side
 */
export function openPage(store, position, run, side = 0) {
  if (!store.page.pages?.[position ?? -1]?.packed || run === -1) return;
  const childView = run === undefined ? "" : `${side ? "b_run" : "run"}=${run}`;
  store.set({ opened: position, childView });
}

/**
 * Opens the run that a bar of an application stands for.
 * @param {Store} store
 * @param {Place} place
 */
export function openRun(store, { session, track, bar }) {
  openPage(store, track.opens?.[bar], track.run[bar], session);
}
