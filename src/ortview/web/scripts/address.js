// The view as text, for a page's address and for a widget's state.

/** @import { Store } from "./store.js" */
import { openPage, selectNode, showRun } from "./actions.js";
import { show } from "./viewport.js";

/** @type {(keyof import("./types").State)[]} */
export const VIEW_KEYS = [
  "runs",
  "window",
  "selection",
  "colourBy",
  "search",
  "section",
  "followsRun",
  "opened",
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
  if (state.search) view.set("find", state.search);
  if (state.followsRun) view.set("follow", "1");
  if (state.opened !== null) view.set("session", String(state.opened));
  return view.toString();
}

/**
 * Whatever does not fit this page is ignored.
 * @param {Store} store
 * @param {string} text
 */
export function showView(store, text) {
  const [view, { sessions, sections }] = [new URLSearchParams(text), store.page];
  /** @type {(key: string) => number[]} */
  const numbers = (key) => view.get(key)?.split("_").map(Number).filter(Number.isFinite) ?? [];
  store.set({
    selection: null,
    place: null,
    search: view.get("find") ?? "",
    followsRun: view.has("follow"),
    opened: null,
  });
  openPage(store, numbers("session")[0]);
  numbers("run")
    .slice(0, sessions.length)
    .forEach((run, session) => showRun(store, session, Math.trunc(run)));
  const [session, node] = numbers("node");
  if (sessions[session]?.nodes.name[node] !== undefined) selectNode(store, session, node);
  const [from, to] = numbers("zoom");
  if (from < to) show(store, [from, to]);
  const section = sections.findIndex(({ group, title }) =>
    [group, `${group} ${title}`].includes(view.get("tab") ?? ""),
  );
  if (section >= 0) store.set({ section });
  const colourBy = view.get("colour") ?? "";
  if (Object.hasOwn(sessions[0].colourings, colourBy)) store.set({ colourBy });
}
