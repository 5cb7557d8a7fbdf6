// All about the selected node and its call.

/** @import { Place, Selection } from "./types" */
/** @import { Store } from "./store.js" */
import { clearSelection, matchesOf, selectNode } from "./actions.js";
import { button, element, path, swatch } from "./dom.js";
import { count, duration, share } from "./format.js";
import { measuredSpan } from "./measure.js";
import { runStrip } from "./run_strip.js";
import { ownLabel, timeByRun } from "./tracks.js";
import { isComparison } from "./viewport.js";

const MOST_LINKS = 8;
const HELP = [
  ["click", "select a bar, a row or a finding's node"],
  ["wheel, W S", "zoom"],
  ["drag, A D", "pan"],
  ["Shift + drag", "measure a span and sum it"],
  ["0, Z, F", "fit the run, the session, the call"],
  ["[ ]", "previous or next run"],
  [", .", "previous or next call"],
  ["C", "colour by provider, op or module"],
];

/**
 * A bar's title, and then a few lines about it.
 * @param {Store} store
 * @param {Place} place
 */
export function callFacts(store, { session, track, bar }) {
  const { nodes, runs } = store.page.sessions[session];
  const [node, run, lengthUs] = [track.node[bar], track.run[bar], track.length[bar]];
  let timing = duration(lengthUs);
  if (run >= 0 && track.kind !== "session") {
    timing += `, ${share(lengthUs / Math.max(runs.length[run], 1))} of run ${run}`;
  }
  if (node < 0) return [ownLabel(track, bar), timing];
  if (track.kind === "layers") timing += "; its start is unknown";
  else if (track.kind !== "host") timing = `${track.kind} ${timing}`;
  else if (nodes.isLaunch[node]) timing = `launch ${timing}`;
  const lines = [
    `${nodes.op[node]} on ${nodes.provider[node]}`,
    timing,
    track.shapes[track.shape[bar]],
  ];
  return [nodes.name[node], ...lines, ownLabel(track, bar)].filter(Boolean);
}

/** @param {[string, Node | string][]} entries */
function factList(entries) {
  const known = entries.filter(([, value]) => value);
  return element(
    "dl",
    {},
    ...known.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]),
  );
}

/**
 * @param {Store} store
 * @param {number} session
 * @param {number[]} nodes
 */
function links(store, session, nodes) {
  if (!nodes.length) return "";
  const { name } = store.page.sessions[session].nodes;
  const shown = nodes
    .slice(0, MOST_LINKS)
    .map((node) => button(path(name[node]), "Select", () => selectNode(store, session, node)));
  const more = nodes.length > MOST_LINKS ? [`and ${nodes.length - MOST_LINKS} more`] : [];
  return element("div", { class: "ov-links" }, ...shown, ...more);
}

/** @param {string | undefined} text */
function numbersIn(text) {
  return text ? text.split(" ").map(Number) : [];
}

/**
 * @param {Store} store
 * @param {Selection} selection
 */
function nodeDetails(store, { session, node }) {
  const own = store.page.sessions[session];
  const { nodes } = own;
  const { keys, keyOfNode } = own.colourings[store.state.colourBy];
  const [, , timing = "", shapes = ""] = store.state.place
    ? callFacts(store, store.state.place)
    : [];
  const isTimed = !Number.isNaN(nodes.typical[node]);
  const spread = `median ${duration(nodes.median[node])}, p95 ${duration(nodes.p95[node])}`;
  const isOnDevice = nodes.isLaunch[node] || store.state.place?.track.kind === "device";
  const side = isComparison(store) ? `${"AB"[session]}: ` : "";
  const matches = links(store, 1 - session, matchesOf(store, session, node));
  const overRuns =
    own.runs.start.length > 1 ? runStrip(store, session, timeByRun(own, node)).element : "";
  return [
    element("h4", {}, path(side + nodes.name[node])),
    element(
      "p",
      {},
      swatch(keys[keyOfNode[node]].colour),
      `${nodes.op[node]} on ${nodes.provider[node]}`,
    ),
    element("p", { class: "ov-placement" }, nodes.placement[node]),
    factList([
      ["this call", timing || "none in the run on screen"],
      ["shapes", shapes],
      [
        "a typical run",
        isTimed ? `${duration(nodes.typical[node])}, ${share(nodes.share[node])} of node time` : "",
      ],
      [isOnDevice ? "on the host" : "a call", isTimed ? spread : ""],
      ["each run", isTimed && nodes.calls[node] !== 1 ? count(nodes.calls[node], "call") : ""],
      ["reaches", nodes.limit[node]],
      ["over runs", overRuns],
      ["module", nodes.module[node] && path(nodes.module[node])],
      ["model", nodes.model?.[node].replace(/^model /, "") ?? ""],
      ["from", links(store, session, numbersIn(nodes.producers?.[node]))],
      ["to", links(store, session, numbersIn(nodes.consumers?.[node]))],
      [`in ${"BA"[session]}`, isComparison(store) ? matches || "no match" : ""],
    ]),
  ];
}

/** @param {Store} store */
export function detailPane(store) {
  const pane = element("aside", { class: "ov-details", "aria-live": "polite" });
  const close = button("✕", "Clear the selection (Esc)", () => clearSelection(store));
  close.className = "ov-close";
  store.watch(["selection", "place", "measured", "colourBy", "isDark", "runs"], () => {
    const { selection, measured } = store.state;
    pane.classList.toggle("ov-help", !measured && !selection);
    if (measured) pane.replaceChildren(close, ...measuredSpan(store, measured));
    else if (selection) pane.replaceChildren(close, ...nodeDetails(store, selection));
    else pane.replaceChildren(factList(/** @type {[string, string][]} */ (HELP)));
  });
  return pane;
}
