// Mounts the viewer in a notebook, through anywidget, and keeps Python in step with it.

/** @import { Host } from "./types" */
/** @import { Store } from "./store.js" */
import { selectNode, showRun } from "./actions.js";
import { VIEW_KEYS, showView, viewAsText } from "./address.js";
import { element } from "./dom.js";
import { mount } from "./viewer.js";

const SYNC_DELAY_MS = 150;
const PATIENCE_MS = 3000;
const RUN_TRAITS = ["run", "b_run"];
const DISCONNECTED =
  "This viewer is disconnected from Python: the kernel is busy, or was restarted. " +
  "After a restart, run the cell again.";

/**
 * @typedef {object} Model
 * @property {(name: string) => any} get
 * @property {(name: string, value: unknown) => void} set
 * @property {() => void} save_changes
 * @property {(message: object) => void} send
 * @property {(event: string, listener: (...details: any[]) => void) => void} on
 */

/** @param {DataView} view */
function bytesOf(view) {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/**
 * @param {Model} model
 * @param {HTMLElement} notice Shown while a question has gone unanswered for too long.
 * @returns {Required<Host>}
 */
function kernel(model, notice) {
  /** @type {Map<number, (bytes: Uint8Array) => void>} */
  const waiting = new Map();
  model.on("msg:custom", ({ id }, buffers) => {
    notice.hidden = true;
    waiting.get(id)?.(bytesOf(buffers[0]));
    waiting.delete(id);
  });
  /** @type {(question: object) => Promise<Uint8Array>} */
  const ask = (question) =>
    new Promise((resolve) => {
      const id = Math.random(); // a widget can have several views, and all hear each answer
      waiting.set(id, resolve);
      setTimeout(() => waiting.has(id) && (notice.hidden = false), PATIENCE_MS);
      try {
        model.send({ ...question, id });
      } catch {
        notice.hidden = false; // the connection is closed
      }
    });
  /** @type {Promise<Uint8Array> | undefined} */
  let plotly;
  return { ask, plotly: () => (plotly ??= ask({ want: "plotly" })), isInPage: true };
}

/**
 * The values of Python's traits. In an application, they are of the open session.
 * @param {Store} store
 * @returns {Record<string, string | number | null>}
 */
function traitsOf(store) {
  const shown = store.page.pages ? store.child : store;
  const selection = shown?.state.selection;
  return {
    session: store.page.pages?.[store.state.opened ?? -1]?.name ?? null,
    run: shown?.state.runs[0] ?? null,
    b_run: shown?.state.runs[1] ?? null,
    node: selection ? shown.page.sessions[selection.session].nodes.name[selection.node] : null,
    _view: viewAsText(store),
  };
}

/**
 * @param {Store} store
 * @param {Model} model
 */
function showTraits(store, model) {
  if (store.page.pages && model.get("session") !== traitsOf(store).session) {
    const position = store.page.pages.findIndex(({ name }) => name === model.get("session"));
    store.set({ opened: position < 0 ? null : position, childView: "" });
  }
  const shown = store.page.pages ? store.child : store;
  if (!shown) return;
  RUN_TRAITS.slice(0, shown.page.sessions.length).forEach((trait, session) => {
    const run = model.get(trait);
    if (run !== null && run !== shown.state.runs[session]) showRun(shown, session, run);
  });
  const name = model.get("node");
  if (name === traitsOf(store).node) return;
  const session = shown.page.sessions.findIndex(({ nodes }) => nodes.name.includes(name));
  if (session < 0) shown.set({ selection: null, place: null });
  else selectNode(shown, session, shown.page.sessions[session].nodes.name.indexOf(name));
}

/**
 * @param {Store} store
 * @param {Model} model
 */
function keepInStep(store, model) {
  let [timer, isTelling, isWaitingForSession] = [0, false, false];
  const follow = () => {
    if (isTelling) return;
    showTraits(store, model);
    isWaitingForSession = store.state.opened !== null && !store.child;
  };
  const tell = () => {
    if (store.state.opened !== null && !store.child) return; // the session is still opening
    isTelling = true;
    for (const [trait, value] of Object.entries(traitsOf(store))) model.set(trait, value);
    isTelling = false;
    model.save_changes();
  };
  for (const trait of ["session", ...RUN_TRAITS, "node"]) model.on(`change:${trait}`, follow);
  follow();
  store.watch(VIEW_KEYS, () => {
    if (isWaitingForSession && store.child) {
      isWaitingForSession = false;
      follow();
    }
    clearTimeout(timer);
    timer = setTimeout(tell, SYNC_DELAY_MS);
  });
}

/** @param {{ model: Model, el: HTMLElement }} widget */
export async function render({ model, el }) {
  const life = new AbortController();
  const notice = element("p", { class: "ov-disconnected", hidden: "" }, DISCONNECTED);
  const host = kernel(model, notice);
  const resize = () => el.style.setProperty("--ov-height", `${model.get("height")}px`);
  model.on("change:height", resize);
  resize();
  const store = await mount(el, bytesOf(model.get("_content")), host, { signal: life.signal });
  el.append(notice, element("style", {}, `.${model.get("_still_class")} { display: none }`));
  el.addEventListener("pointerenter", () => host.ask({ want: "answer" }), { signal: life.signal });
  if (model.get("_view")) showView(store, model.get("_view"));
  keepInStep(store, model);
  return () => life.abort();
}
