// Text that Python wrote, with its findings leading to the timeline and their remedies to copy.

/** @import { Store } from "./store.js" */
import { openPage, selectNode, showRun } from "./actions.js";
import { button, element, fromPython } from "./dom.js";
import { show, wholeRun } from "./viewport.js";

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is not secure has no clipboard object.
    const holder = element("textarea", { style: "position:fixed;opacity:0" }, text);
    document.body.append(holder);
    holder.select();
    document.execCommand("copy");
    holder.remove();
  }
}

/**
 * @param {Store} store
 * @param {DOMStringMap} target
 */
function follow(store, { node, run, find, session }) {
  if (session !== undefined) {
    openPage(store, Number(session));
  } else if (find !== undefined) {
    store.set({ search: store.state.search === find ? "" : find });
    show(store, wholeRun(store));
  } else if (node !== undefined) {
    selectNode(store, 0, Number(node), run === undefined ? undefined : Number(run));
  } else {
    showRun(store, 0, Number(run));
  }
}

/**
 * @param {Store} store
 * @param {string} html
 */
export function linkedProse(store, html) {
  const prose = fromPython(html);
  /** @type {NodeListOf<HTMLElement>} */
  const links = prose.querySelectorAll("[data-node], [data-run], [data-find], [data-session]");
  for (const link of links) {
    if (link.tagName !== "I") link.tabIndex = 0; // a bar's segment has a key with the same link
    link.role = "link";
    link.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) follow(store, link.dataset);
    });
    link.addEventListener("keydown", ({ key, target }) => {
      if (key === "Enter" && target === link) follow(store, link.dataset);
    });
  }
  for (const paragraph of prose.querySelectorAll("p")) {
    const { remedy } = paragraph.dataset;
    if (remedy) {
      const copier = button("Copy the remedy", "Copy its advice and its code", async () => {
        await copy(remedy);
        copier.textContent = "Copied";
      });
      paragraph.append("  ", copier);
    }
  }
  return prose;
}
