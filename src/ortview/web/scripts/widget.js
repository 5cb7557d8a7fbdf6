// Mounts the viewer in a notebook, through anywidget, and keeps Python in step with it.

/** @import { Host } from "./types" */
/** @import { Store } from "./store.js" */
import { selectNode, showRun } from "./actions.js";
import { VIEW_KEYS, showView, viewAsText } from "./address.js";
import { element } from "./dom.js";
import { mount } from "./viewer.js";

const SYNC_DELAY_MS = 150;
const RUN_TRAITS = ["run", "b_run"];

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
 * @returns {Host}
 */
function kernel(model) {
  /** @type {Map<number, (bytes: Uint8Array) => void>} */
  const waiting = new Map();
  model.on("msg:custom", ({ id }, buffers) => {
    waiting.get(id)?.(bytesOf(buffers[0]));
    waiting.delete(id);
  });
  /** @type {(question: object) => Promise<Uint8Array>} */
  const ask = (question) =>
    new Promise((resolve) => {
      const id = Math.random(); // a widget can have several views, and all hear each answer
      waiting.set(id, resolve);
      model.send({ ...question, id });
    });
  /** @type {Promise<Uint8Array> | undefined} */
  let plotly;
  return { ask, plotly: () => (plotly ??= ask({ want: "plotly" })) };
}

/** @param {Store} store */
function selectedName({ state: { selection }, page }) {
  return selection ? page.sessions[selection.session].nodes.name[selection.node] : null;
}

/**
 * @param {Store} store
 * @param {Model} model
 */
function followPython(store, model) {
  const applyRuns = () =>
    RUN_TRAITS.slice(0, store.page.sessions.length).forEach((trait, session) => {
      const run = model.get(trait);
      if (run !== null && run !== store.state.runs[session]) showRun(store, session, run);
    });
  const applyNode = () => {
    const name = model.get("node");
    if (name === selectedName(store)) return;
    const session = store.page.sessions.findIndex(({ nodes }) => nodes.name.includes(name));
    if (session < 0) store.set({ selection: null, place: null });
    else selectNode(store, session, store.page.sessions[session].nodes.name.indexOf(name));
  };
  for (const trait of RUN_TRAITS) model.on(`change:${trait}`, applyRuns);
  model.on("change:node", applyNode);
  applyRuns();
  applyNode();
}

/**
 * @param {Store} store
 * @param {Model} model
 */
function tellPython(store, model) {
  let timer = 0;
  store.watch(VIEW_KEYS, () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      const values = {
        ...Object.fromEntries(
          store.state.runs.slice(0, RUN_TRAITS.length).map((run, n) => [RUN_TRAITS[n], run]),
        ),
        node: selectedName(store),
        _view: viewAsText(store),
      };
      // All at once: each change calls `followPython`, which must find the others already made.
      /** @type {any} */ (model).set(values);
      model.save_changes();
    }, SYNC_DELAY_MS);
  });
}

/** @param {{ model: Model, el: HTMLElement }} widget */
export async function render({ model, el }) {
  const life = new AbortController();
  const store = await mount(el, bytesOf(model.get("_content")), kernel(model), {
    signal: life.signal,
  });
  el.append(element("style", {}, `.${model.get("_still_class")} { display: none }`));
  if (model.get("_view")) showView(store, model.get("_view"));
  followPython(store, model);
  tellPython(store, model);
  return () => life.abort();
}
