// The controls around the timeline: runs, the search, and the key to the colours.

/** @import { Store } from "./store.js" */
import { fitRun, selectNode, showRun } from "./actions.js";
import { button, element, swatch } from "./dom.js";
import { count, duration } from "./format.js";
import { fullHeightUs, runStrip } from "./run_strip.js";
import { searchResults } from "./search.js";
import { hasCallsOf } from "./tracks.js";
import { bounds, isComparison, show } from "./viewport.js";

/**
 * @param {Store} store
 * @param {number} session
 */
export function runPicker(store, session) {
  const { runs } = store.page.sessions[session];
  const side = isComparison(store) ? `${"AB"[session]}: ` : "";
  const tops = store.page.sessions.map((side) =>
    fullHeightUs(side.runs.length, side.runs.isSelected),
  );
  const strip = runStrip(store, session, runs.length, Math.max(...tops));
  const limits = { min: "0", max: String(runs.start.length - 1) };
  const number = element("input", { type: "number", "aria-label": `${side}run`, ...limits });
  const caption = element("span", { class: "ov-caption" });
  number.addEventListener("change", () =>
    showRun(store, session, Math.trunc(Number(number.value))),
  );
  store.watch(["runs", "isDark"], () => {
    const run = store.state.runs[session];
    const kind =
      runs.hasTypical && run === runs.typical ? "typical" : runs.phases[runs.phase[run]].label;
    number.value = String(run);
    caption.textContent = `${kind}, ${duration(runs.length[run])}`;
    strip.draw();
  });
  const title = element("span", { class: "ov-gutter" }, `${side}runs`);
  return element(
    "div",
    { class: "ov-picker" },
    title,
    strip.element,
    element("label", {}, "run ", number),
    caption,
  );
}

/** @param {Store} store */
export function searchBox(store) {
  const attributes = { type: "search", placeholder: "Filter by name, op or module" };
  const input = element("input", { ...attributes, "aria-label": "Search the nodes" });
  const counter = element("span", { class: "ov-count", role: "status" });
  let results = searchResults(store);

  const position = () => {
    const { selection } = store.state;
    return results.findIndex(
      (one) => one.session === selection?.session && one.node === selection.node,
    );
  };
  const step = (/** @type {number} */ by) => {
    if (!results.length) return;
    const from = position() < 0 && by < 0 ? 0 : position();
    const { session, node } = results[(from + by + results.length) % results.length];
    selectNode(store, session, node);
  };
  const steps = [
    button("‹", "Previous match", () => step(-1)),
    button("›", "Next match", () => step(1)),
  ];

  input.addEventListener("input", () => store.set({ search: input.value }));
  input.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1),
  );
  store.watch(["search"], () => {
    if (input.value !== store.state.search) input.value = store.state.search;
    results = searchResults(store);
    for (const one of steps) one.hidden = !results.length;
  });
  store.watch(["search", "selection"], () => {
    const [found, at] = [count(results.length, "node"), position()];
    counter.textContent = at >= 0 ? `${at + 1} of ${found}` : found;
    counter.hidden = !store.state.search.trim();
  });
  return { element: element("div", { class: "ov-search" }, input, counter, ...steps), input };
}

/** @param {Store} store */
export function zoomButtons(store) {
  const buttons = [button("Whole run", "0", () => fitRun(store))];
  if (!isComparison(store)) {
    buttons.push(button("All runs", "Z", () => show(store, bounds(store))));
  }
  return element("div", { class: "ov-buttons" }, ...buttons);
}

/** @param {Store} store */
export function nextColouring(store) {
  const ways = Object.keys(store.page.sessions[0].colourings);
  store.set({ colourBy: ways[(ways.indexOf(store.state.colourBy) + 1) % ways.length] });
}

/** @param {Store} store */
export function legend(store) {
  const ways = Object.keys(store.page.sessions[0].colourings);
  const options = ways.map((way) => element("option", { value: way }, `colour by ${way}`));
  const choice = element("select", { "aria-label": "Colour by", title: "Colour (C)" }, ...options);
  const keys = element("span", { class: "ov-keys" });
  choice.addEventListener("change", () => store.set({ colourBy: choice.value }));
  store.watch(["colourBy"], () => {
    choice.value = store.state.colourBy;
    const all = store.page.sessions.flatMap((session) => session.colourings[choice.value].keys);
    const listed = new Map(
      all.filter((key) => key.isListed).map((key) => [key.label + key.colour, key]),
    );
    const texts = [...listed.values()].map(({ colour, label, find }) =>
      button(element("span", {}, swatch(colour), label), "Show only these", () =>
        store.set({ search: store.state.search === find ? "" : find }),
      ),
    );
    keys.replaceChildren(...texts);
  });
  return element("div", { class: "ov-legend" }, choice, keys);
}

/**
 * Says what the timeline lacks, in a page that had to stay small.
 * @param {Store} store
 */
export function omissions(store) {
  const line = element("p", { class: "ov-omissions" });
  store.watch(["runs", "fetches"], () => {
    const sentences = store.page.sessions.flatMap((session, n) => {
      const [{ runs, barsLeftOut }, run] = [session.detail, store.state.runs[n]];
      if (store.host.ask && !hasCallsOf(session, run)) return [`Fetching the calls of run ${run}…`];
      const own = [];
      if (runs && !store.host.ask) {
        own.push(
          `To stay small, this page has the calls of ${runs.length > 1 ? "runs" : "run"} ${runs.join(", ")}. The other runs have only their totals.`,
        );
      }
      if (barsLeftOut) own.push(`The ${count(barsLeftOut, "shortest call")} are not drawn.`);
      const { unnamed } = session.nodes;
      if (unnamed) own.push(`The ${count(unnamed, "fastest node")} are shown without their names.`);
      return own;
    });
    line.textContent = sentences.join(" ");
    line.hidden = !sentences.length;
  });
  return line;
}
