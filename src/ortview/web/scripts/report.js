// Mounts the viewer in the report, and keeps its view in the page's address.

import { VIEW_KEYS, showView, viewAsText } from "./address.js";
import { fromBase64 } from "./decode.js";
import { mount } from "./viewer.js";

const ADDRESS_DELAY_MS = 150;

/** @param {string} id */
function carried(id) {
  return fromBase64(document.getElementById(id)?.textContent ?? "");
}

export async function start() {
  const parent = /** @type {HTMLElement} */ (document.getElementById("viewer"));
  const settings = { keysFrom: document, signal: new AbortController().signal };
  let store;
  try {
    store = await mount(
      parent,
      carried("data"),
      { plotly: async () => carried("plotly") },
      settings,
    );
  } catch (error) {
    document.documentElement.className = ""; // which brings the still version back
    throw error;
  }
  const showAddress = () => location.hash && showView(store, location.hash.slice(1));
  showAddress();
  addEventListener("hashchange", showAddress);

  // Browsers limit how often the address may change.
  const opening = viewAsText(store);
  let timer = 0;
  store.watch(VIEW_KEYS, () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      const view = viewAsText(store);
      if (location.hash || view !== opening) history.replaceState(null, "", `#${view}`);
    }, ADDRESS_DELAY_MS);
  });
}
