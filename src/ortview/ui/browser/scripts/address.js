// The view as text, for a page's address and for a widget's state.

/** @import { Store } from "./store.js" */
import { lineUp, selectNode, showRun } from "./actions.js";
import { show } from "./viewport.js";

/** @type {(keyof import("./types").State)[]} */
export const VIEW_KEYS = [
  "runs",
  "window",
  "selection",
  "place",
  "colourBy",
  "search",
  "section",
  "sort",
  "followsRun",
  "opened",
  "childView",
];

/** @param {Store} store */
export function viewAsText({ state, page }) {
  const { group, title } = page.sections[state.section];
  const view = new URLSearchParams({
    run: state.runs.join("_"),
    zoom: state.window.map((timeUs) => timeUs.toFixed(1)).join("_"),
    tab: group === title ? group : `${group} ${title}`,
    colour: state.colourBy,
  });
  if (state.selection) view.set("node", `${state.selection.session}_${state.selection.node}`);
  if (state.place) {
    const { session, track, bar } = state.place;
    view.set("call", [session, page.sessions[session].detail.tracks.indexOf(track), bar].join("_"));
  }
  if (state.lineUpUs) view.set("aligned", "1");
  if (state.search) view.set("find", state.search);
  if (state.sort) view.set("sort", `${state.sort.isDescending ? "-" : "+"}${state.sort.title}`);
  if (state.followsRun) view.set("follow", "1");
  if (state.opened !== null) view.set("session", String(state.opened));
  if (state.opened !== null && state.childView) view.set("in", state.childView);
  return view.toString();
}

/**
 * @param {Store} store
 * @param {number[]} selected A session and a node.
 * @param {number[]} call A session, a track and a bar.
 */
function showSelection(store, [session, node], [side, position, bar]) {
  const { sessions } = store.page;
  if (sessions[session]?.nodes.name[node] !== undefined) selectNode(store, session, node);
  const track = sessions[side]?.detail.tracks[position];
  if (track?.node[bar] === (node ?? -1)) store.set({ place: { session: side, track, bar } });
}

/**
 * Whatever does not fit this page is ignored.
 * @param {Store} store
 * @param {string} text
 */
export function showView(store, text) {
  const [view, { sessions, sections, pages }] = [new URLSearchParams(text), store.page];
  /** @type {(key: string) => number[]} */
  const numbers = (key) => view.get(key)?.split("_").map(Number).filter(Number.isFinite) ?? [];
  const [[opened], sort, childView] = [numbers("session"), view.get("sort"), view.get("in") ?? ""];
  const section = sections.findIndex(({ group, title }) =>
    [group, `${group} ${title}`].includes(view.get("tab") ?? ""),
  );
  const colourBy = view.get("colour") ?? "";
  store.set({
    selection: null,
    place: null,
    search: view.get("find") ?? "",
    followsRun: view.has("follow"),
    section: section >= 0 ? section : store.state.section,
    sort: sort ? { title: sort.slice(1), isDescending: sort.startsWith("-") } : null,
    colourBy: Object.hasOwn(sessions[0].colourings, colourBy) ? colourBy : store.state.colourBy,
    opened: pages?.[opened]?.packed ? opened : null,
    childView,
  });
  if (store.child && childView) showView(store.child, childView);
  numbers("run")
    .slice(0, sessions.length)
    .forEach((run, session) => showRun(store, session, Math.trunc(run)));
  for (const run of numbers("b_run")) showRun(store, sessions.length - 1, Math.trunc(run));
  showSelection(store, numbers("node"), numbers("call"));
  lineUp(store, view.has("aligned") ? store.state.place : null);
  const [from, to] = numbers("zoom");
  if (from < to) show(store, [from, to]);
}
