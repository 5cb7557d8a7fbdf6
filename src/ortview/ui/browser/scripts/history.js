// Keeps the view in the page's address, so that Back, Forward and a copied link all work.

/** @import { Store } from "./store.js" */
import { VIEW_KEYS, showView, viewAsText } from "./address.js";

// Browsers limit how often the address may change.
const ADDRESS_DELAY_MS = 150;

/**
 * A view without what changes continuously. Each change of the rest is a step in the history.
 * @param {string} text
 * @returns {string}
 */
function stepOf(text) {
  const view = new URLSearchParams(text);
  view.delete("zoom");
  if (view.has("find") && !view.get("find")?.includes(":")) view.set("find", "typed");
  if (view.has("in")) view.set("in", stepOf(view.get("in") ?? ""));
  return view.toString();
}

/** @param {Store} store */
export function followAddress(store) {
  const opening = viewAsText(store);
  let [timer, isRestoring] = [0, false];
  const inAddress = () => location.hash.slice(1) || opening;

  function write() {
    const view = viewAsText(store);
    if (view === inAddress()) return;
    const isStep = !location.hash || stepOf(view) !== stepOf(inAddress());
    if (isStep && !isRestoring) history.pushState(null, "", `#${view}`);
    else if (location.hash) history.replaceState(null, "", `#${view}`);
  }

  function restore() {
    isRestoring = true;
    showView(store, inAddress());
  }

  if (location.hash) restore();
  addEventListener("popstate", restore);
  for (const event of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(event, () => (isRestoring = false), { capture: true, passive: true });
  }
  store.watch(VIEW_KEYS, () => {
    clearTimeout(timer);
    timer = setTimeout(write, ADDRESS_DELAY_MS);
  });
}
