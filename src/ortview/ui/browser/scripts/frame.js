// The parts of the frame that are not data: the splitter, and the list of keys.

import { button, element } from "./dom.js";

const LEAST_PX = 60;
const KEY_STEP_PX = 24;
const KEYS = [
  ["click", "Select a call, a row or a link"],
  ["double-click, F", "Zoom to a call"],
  ["wheel, W S", "Zoom. In a notebook, hold Ctrl or click the timeline first"],
  ["drag, A D", "Pan"],
  ["Shift + drag", "Measure a span"],
  ["0", "Show the whole run"],
  ["Z", "Show the whole session"],
  ["[ ]", "Go to the previous or next run"],
  [", .", "Go to the previous or next call"],
  ["C", "Colour by provider, op or module"],
  ["/", "Filter. Type op:Conv for exactly one op"],
  ["↑ ↓, ← →", "In a table: go to a row, and fold or open it"],
  ["Enter", "Open the selected row or session"],
  ["Esc", "Clear the selection and the filter"],
];

/**
 * A bar that sets the height of the pane above it.
 * @param {HTMLElement} above
 */
export function splitter(above) {
  const bar = element("div", {
    class: "ov-splitter",
    role: "separator",
    tabindex: "0",
    "aria-label": "Height of the timeline",
    title: "Drag to resize. Double-click to reset",
  });
  /** @param {number} heightPx */
  function resize(heightPx) {
    const lowerPx = bar.nextElementSibling?.clientHeight ?? 0;
    const mostPx = above.offsetHeight + lowerPx - LEAST_PX;
    above.style.height = `${Math.max(Math.min(heightPx, mostPx), LEAST_PX)}px`;
    above.style.maxHeight = "none";
    above.dataset.isSized = "true";
  }
  bar.addEventListener("pointerdown", (down) => {
    const startPx = above.offsetHeight;
    bar.setPointerCapture(down.pointerId);
    bar.onpointermove = (move) => resize(startPx + move.clientY - down.clientY);
  });
  bar.addEventListener("lostpointercapture", () => (bar.onpointermove = null));
  bar.addEventListener("dblclick", () => {
    above.removeAttribute("style");
    delete above.dataset.isSized;
  });
  bar.addEventListener("keydown", (event) => {
    const steps = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!steps) return;
    event.preventDefault();
    resize(above.offsetHeight + steps * KEY_STEP_PX);
  });
  return bar;
}

export function keyList() {
  const rows = KEYS.flatMap(([keys, what]) => [element("dt", {}, keys), element("dd", {}, what)]);
  const list = element("div", { class: "ov-help", hidden: "" }, element("dl", {}, ...rows));
  const toggle = () => (list.hidden = !list.hidden);
  list.addEventListener("click", toggle);
  return { list, toggle, opener: button("?", "Show the keys", toggle) };
}
