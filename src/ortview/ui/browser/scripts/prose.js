// Text that Python wrote, with its findings leading to the timeline and their remedies to copy.

/** @import { Store } from "./store.js" */
import { filterByOp, openPage, selectNode, showRun } from "./actions.js";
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
function follow(store, { node, run, call, find, session, op }) {
  if (op !== undefined) {
    const isOp = store.page.sessions.some(({ nodes }) => nodes.op.includes(op.split(" with ")[0]));
    if (isOp) filterByOp(store, op.split(" with ")[0]);
  } else if (session !== undefined) {
    openPage(store, Number(session));
  } else if (find !== undefined) {
    store.set({ search: store.state.search === find ? "" : find });
    show(store, wholeRun(store));
  } else if (node !== undefined) {
    const [inRun, inCall] = [run, call].map((text) => (text ? Number(text) : undefined));
    selectNode(store, 0, Number(node), inRun, inCall);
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
  const links = prose.querySelectorAll(
    "[data-node], [data-run], [data-find], [data-session], [data-op]",
  );
  for (const link of links) {
    // A bar's segment has a key with the same link, and a chart's mark has a row in a table.
    if (link.matches("p, span")) link.tabIndex = 0;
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
