// Puts the viewer together.

/** @import { Host, Page } from "./types" */
import { fetchMissingRuns } from "./actions.js";
import { applicationToolbar, openSelected, sessionHolder } from "./application.js";
import { addStarts, unpack } from "./decode.js";
import { detailPane } from "./details.js";
import { element } from "./dom.js";
import { keyList, splitter } from "./frame.js";
import { timelineKeys } from "./gestures.js";
import { overviewStrip } from "./overview.js";
import { linkedProse } from "./prose.js";
import { prepareSearch } from "./search.js";
import { sectionPane } from "./sections.js";
import { Store } from "./store.js";
import { followTheme } from "./theme.js";
import { Timeline } from "./timeline.js";
import { legend, nextColouring, omissions, runPicker, searchBox, zoomButtons } from "./toolbar.js";
import { show, wholeRun } from "./viewport.js";

/**
 * @param {Store} store
 * @param {Timeline} timeline
 * @param {HTMLInputElement} search
 * @param {ReturnType<typeof keyList>} help
 */
function keyListener(store, timeline, search, help) {
  /** @type {Record<string, () => void>} */
  const actions = {
    ...timelineKeys(store, () => timeline.zoomShare()),
    c: () => nextColouring(store),
    "/": () => search.focus(),
    "?": help.toggle,
    escape: () => {
      const { place, selection, measured, search } = store.state;
      if (help.list.hidden && !(place || selection || measured || search)) store.leave?.();
      if (help.list.hidden) store.set({ selection: null, place: null, measured: null, search: "" });
      help.list.hidden = true;
    },
  };
  if (store.page.pages) actions.enter = () => openSelected(store);
  return (/** @type {KeyboardEvent} */ event) => {
    if (store.state.opened !== null || event.defaultPrevented) return;
    const key = event.key.toLowerCase();
    const isTyping =
      event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");
    if (event.ctrlKey || event.metaKey || event.altKey || (isTyping && key !== "escape")) return;
    const isPressingButton =
      key === "enter" &&
      event.target instanceof Element &&
      event.target.matches("button, [role=link]");
    if (isPressingButton || !Object.hasOwn(actions, key)) return;
    event.preventDefault();
    event.stopPropagation();
    actions[key]();
  };
}

/**
 * @param {HTMLElement} parent
 * @param {Uint8Array} packed
 * @param {Host} host
 * @param {{ keysFrom?: Document, signal: AbortSignal }} settings Keys come from the viewer itself,
 *   unless it has a page to itself. The signal ends its life.
 * @returns {Promise<Store>}
 */
export async function mount(parent, packed, host, { keysFrom, signal }) {
  /** @type {Page} */
  const page = await unpack(packed);
  for (const session of page.sessions) addStarts(session.detail);
  const store = new Store(page, host);
  show(store, wholeRun(store));
  fetchMissingRuns(store);

  const [timeline, search] = [new Timeline(store), searchBox(store)];
  const help = keyList();
  const tracks = timeline.pane;
  tracks.append(omissions(store));
  const pickers = page.sessions.flatMap(({ runs }, n) =>
    runs.start.length > 1 ? [runPicker(store, n)] : [],
  );
  const tools = page.pages
    ? applicationToolbar(store)
    : [search.element, legend(store), zoomButtons(store)];
  const root = element(
    "div",
    { class: "ov tex2jax_ignore mathjax_ignore", tabindex: "-1" },
    element("header", {}, linkedProse(store, page.header)),
    element("div", { class: "ov-first" }, linkedProse(store, page.nextStep)),
    element("div", { class: "ov-toolbar" }, ...tools, help.opener),
    element("div", { class: "ov-pickers" }, ...pickers),
    overviewStrip(store),
    tracks,
    splitter(tracks),
    element("div", { class: "ov-lower" }, sectionPane(store), detailPane(store)),
    help.list,
  );
  // JupyterLab takes keys such as X and M for its own commands, unless their target says no.
  root.addEventListener("focusin", ({ target }) => {
    if (target instanceof Element) target.setAttribute("data-lm-suppress-shortcuts", "true");
  });
  // The header's bars are the legend, until the user chooses other colours.
  store.watch(["colourBy"], () =>
    root.classList.toggle("ov-recoloured", store.state.colourBy !== page.colourBy),
  );
  const onKey = /** @type {EventListener} */ (keyListener(store, timeline, search.input, help));
  (keysFrom ?? root).addEventListener("keydown", onKey, { signal });
  search.input.addEventListener("focus", () => page.sessions.forEach(prepareSearch));
  parent.replaceChildren(root);
  if (page.pages) {
    parent.append(
      sessionHolder(store, root, (inner, content, childHost, life) =>
        mount(inner, content, childHost, { keysFrom, signal: AbortSignal.any([signal, life]) }),
      ),
    );
  }
  followTheme(store, parent, root, signal);
  return store;
}
