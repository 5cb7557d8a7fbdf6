// An application: its sessions on one clock, each of which opens as a profile.

/** @import { Store } from "./store.js" */
import { openPage, showRun } from "./actions.js";
import { button, element } from "./dom.js";
import { countUpTo } from "./tracks.js";
import { bounds, show } from "./viewport.js";

/** @param {Store} store */
export function openSelected(store) {
  openPage(store, store.state.place?.track.opens ?? 0);
}

/** @param {Store} store */
export function applicationToolbar(store) {
  const open = button("", "Enter", () => openSelected(store));
  store.watch(["place"], () => {
    const page = store.page.pages?.[store.state.place?.track.opens ?? 0];
    open.hidden = !page?.packed;
    open.textContent = `Open ${page?.name}`;
  });
  const all = button("All", "Show the whole program (Z)", () => show(store, bounds(store)));
  const hint =
    "Under each session's runs are their nodes. Scroll to zoom; click a run, then Enter.";
  return [
    element("span", { class: "ov-covers ov-legend" }, hint),
    element("div", { class: "ov-buttons" }, open, all),
  ];
}

/**
 * The run under the selected bar, by the session's own numbers.
 * @param {Store} application
 * @param {Store} session
 * @param {number} offsetUs
 */
function showSelectedRun({ state: { place, opened } }, session, offsetUs) {
  if (!place || place.track.opens !== opened) return;
  const middleUs = place.track.start[place.bar] + place.track.length[place.bar] / 2 - offsetUs;
  const run = countUpTo(session.page.sessions[0].runs.start, middleUs) - 1;
  if (run >= 0) showRun(session, 0, run);
}

/**
 * Where a session's page goes, in place of `root`, for as long as it is open.
 * @param {Store} store
 * @param {HTMLElement} root
 * @param {(parent: HTMLElement, packed: Uint8Array, signal: AbortSignal) => Promise<Store>} mount
 */
export function sessionHolder(store, root, mount) {
  const holder = element("div");
  let life = new AbortController();
  store.watch(["opened"], async () => {
    life.abort();
    life = new AbortController();
    const page = store.page.pages?.[store.state.opened ?? -1];
    root.hidden = Boolean(page);
    const inner = element("div");
    holder.replaceChildren(inner);
    if (!page?.packed) return;
    const session = await mount(inner, page.packed, life.signal);
    showSelectedRun(store, session, page.offsets[0]);
    const back = button(`‹ ${store.page.sessions[0].name}`, "Back to the application", () => {
      store.set({ opened: null });
      root.focus();
    });
    back.className = "ov-back";
    inner.querySelector("header")?.prepend(back);
    /** @type {HTMLElement | null} */ (inner.firstElementChild)?.focus();
  });
  return holder;
}
