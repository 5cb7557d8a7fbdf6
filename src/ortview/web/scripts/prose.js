// Text that Python wrote, with its findings leading to the timeline and their remedies to copy.

/** @import { Store } from "./store.js" */
import { selectNode, showRun } from "./actions.js";
import { button, element, fromPython } from "./dom.js";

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
 * @param {string} html
 */
export function linkedProse(store, html) {
  const prose = fromPython(html);
  for (const paragraph of prose.querySelectorAll("p")) {
    const { node, run, remedy } = paragraph.dataset;
    if (node !== undefined || run !== undefined) {
      const follow = () => {
        if (node === undefined) showRun(store, 0, Number(run));
        else selectNode(store, 0, Number(node), run === undefined ? undefined : Number(run));
      };
      paragraph.tabIndex = 0;
      paragraph.role = "link";
      paragraph.addEventListener(
        "click",
        (event) => event.target instanceof HTMLButtonElement || follow(),
      );
      paragraph.addEventListener(
        "keydown",
        (event) => event.key === "Enter" && event.target === paragraph && follow(),
      );
    }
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
