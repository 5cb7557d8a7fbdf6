// Mounts the viewer in the report.

import { fromBase64 } from "./decode.js";
import { followAddress } from "./history.js";
import { mount } from "./viewer.js";

/** @param {string} id */
function carried(id) {
  return fromBase64(document.getElementById(id)?.textContent ?? "");
}

export async function start() {
  const parent = /** @type {HTMLElement} */ (document.getElementById("viewer"));
  const settings = { keysFrom: document, signal: new AbortController().signal };
  const host = { plotly: async () => carried("plotly"), isInPage: false };
  try {
    followAddress(await mount(parent, carried("data"), host, settings));
  } catch (error) {
    document.documentElement.className = ""; // which brings the still version back
    throw error;
  }
}
