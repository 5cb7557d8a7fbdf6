// An application: its sessions on one clock, each of which opens as a profile.

/** @import { Host } from "./types" */
/** @import { Store } from "./store.js" */
import { openPage, openRun } from "./actions.js";
import { VIEW_KEYS, showView, viewAsText } from "./address.js";
import { button, element } from "./dom.js";
import { bounds, show } from "./viewport.js";

/**
 * The session of the selected bar; or with no selection, the slowest.
 * @param {Store} store
 */
function selectedPage({ state: { place } }) {
  return place ? (place.track.opens?.[place.bar] ?? -1) : 0;
}

/** @param {Store} store */
export function openSelected(store) {
  if (store.state.place) openRun(store, store.state.place);
  else openPage(store, 0);
}

/** @param {Store} store */
export function applicationToolbar(store) {
  const open = button("", "Enter", () => openSelected(store));
  store.watch(["place"], () => {
    const page = store.page.pages?.[selectedPage(store)];
    const { place } = store.state;
    open.hidden = !page?.packed || place?.track.run[place.bar] === -1;
    open.textContent = `Open ${page?.name}`;
  });
  const all = button("Whole program", "Z", () => show(store, bounds(store)));
  const hint = "Each session has its runs, with their nodes below. Double-click a run to open it.";
  return [
    element("span", { class: "ov-covers ov-legend" }, hint),
    element("div", { class: "ov-buttons" }, open, all),
  ];
}

/**
 * A session's page asks the kernel in its own name.
 * @param {Host} host
 * @param {number} child
 * @returns {Host}
 */
function hostOf({ ask, ...host }, child) {
  return ask ? { ...host, ask: (question) => ask({ ...question, child }) } : host;
}

/**
 * Where a session's page goes, in place of `root`, for as long as it is open.
 * @param {Store} store
 * @param {HTMLElement} root
 * @param {(parent: HTMLElement, packed: Uint8Array, host: Host, life: AbortSignal) => Promise<Store>} mount
 */
export function sessionHolder(store, root, mount) {
  const holder = element("div");
  let life = new AbortController();
  store.watch(["opened"], async () => {
    life.abort();
    const { signal } = (life = new AbortController());
    const position = store.state.opened ?? -1;
    const page = store.page.pages?.[position];
    store.child = null;
    root.hidden = Boolean(page);
    const inner = element("div");
    holder.replaceChildren(inner);
    if (!page?.packed) return;
    const session = await mount(inner, page.packed, hostOf(store.host, position), signal);
    if (signal.aborted) return;
    if (store.state.childView) showView(session, store.state.childView);

    store.child = session;
    session.watch(VIEW_KEYS, () => signal.aborted || store.set({ childView: viewAsText(session) }));
    const back = button("‹ All sessions", "Go back to the application", () => {
      store.set({ opened: null, childView: "" });
      root.focus();
    });
    back.className = "ov-back";
    session.leave = () => back.click();
    inner.querySelector("header")?.prepend(back);
    /** @type {HTMLElement | null} */ (inner.firstElementChild)?.focus({ preventScroll: true });
  });
  return holder;
}
