// All about the selected node and its call.

/** @import { Nodes, Place, Selection } from "./types" */
/** @import { Store } from "./store.js" */
import { clearSelection, filterByOp, matchesOf, selectNode, showRun } from "./actions.js";
import { button, element, path, swatch } from "./dom.js";
import { count, duration, share, size } from "./format.js";
import { measuredSpan } from "./measure.js";
import { runStrip } from "./run_strip.js";
import { linkedProse } from "./prose.js";
import { barsOfCall, hasCallsOf, ownLabel, placeOf, timeByRun } from "./tracks.js";
import { isComparison } from "./viewport.js";

const MOST_LINKS = 8;

/**
 * A bar's title, and then a few lines about it.
 * @param {Store} store
 * @param {Place} place
 */
export function callFacts(store, { session, track, bar }) {
  const { nodes, runs } = store.page.sessions[session];
  const [node, run, lengthUs] = [track.node[bar], track.run[bar], track.length[bar]];
  if (track.kind === "change") return [`${ownLabel(track, bar)} in a typical run`];
  if (store.page.pages) {
    const { gauge, opens } = track;
    if (gauge?.unit === "bytes") return [`${size(gauge.values[bar])} of resident memory`];
    const page = store.page.pages[opens?.[bar] ?? -1];
    const where = track.kind === "nodes" ? `in run ${run} of` : "in";
    const timing = duration(gauge ? gauge.values[bar] : lengthUs);
    return [
      ownLabel(track, bar) || "not sampled",
      page ? `${timing}, ${where} ${page.name}` : timing,
    ];
  }
  if (track.gauge) {
    const { values, unit, top } = track.gauge;
    if (unit === "bytes") return [nodes.name[node], `${size(values[bar])} in use after this call`];
    return [
      nodes.name[node],
      `about ${values[bar].toFixed(1)} of ${top} threads at work, on average`,
    ];
  }
  let timing = duration(lengthUs);
  if (run >= 0 && track.kind !== "session") {
    timing += `, ${share(lengthUs / Math.max(runs.length[run], 1))} of run ${run}`;
  }
  if (node < 0) return [ownLabel(track, bar), timing];
  if (track.kind === "layers") timing += "; its start time is not known";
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
 * A node's line of source code, which opens to the calls that led there.
 * @param {Nodes} nodes
 * @param {number} node
 */
function sourceOf({ source, stack }, node) {
  if (!stack?.[node]) return source?.[node] ?? "";
  const callers = stack[node]
    .split(" · ")
    .reverse()
    .map((line) => element("div", {}, `called from ${line}`));
  return element("details", {}, element("summary", {}, source?.[node] ?? ""), ...callers);
}

/**
 * What feeds a node, above it, and what it feeds, below. A click moves to a neighbour.
 * @param {Store} store
 * @param {number} session
 * @param {number} node
 */
function neighbourGraph(store, session, node) {
  const { nodes, colourings } = store.page.sessions[session];
  const box = (/** @type {number} */ one) => {
    const { keys, keyOfNode } = colourings.provider;
    const time = Number.isNaN(nodes.typical[one]) ? "" : `${duration(nodes.typical[one])}, `;
    const label = element("span", {}, element("b", {}, nodes.op[one]), time + nodes.provider[one]);
    const made = button(label, nodes.name[one], () => selectNode(store, session, one));
    made.style.borderColor = keys[keyOfNode[one]].colour;
    made.disabled = one === node;
    return made;
  };
  /** @type {(others: number[], end: string) => HTMLElement} */
  const level = (others, end) => {
    const more = others.length > MOST_LINKS ? `and ${others.length - MOST_LINKS} more` : "";
    return element("div", {}, ...others.slice(0, MOST_LINKS).map(box), others.length ? more : end);
  };
  return element(
    "div",
    { class: "ov-graph" },
    level(numbersIn(nodes.producers?.[node]), "the model's inputs"),
    level([node], ""),
    level(numbersIn(nodes.consumers?.[node]), "the model's outputs"),
  );
}

/**
 * @param {Store} store
 * @param {Selection} selection
 */
function nodeDetails(store, { session, node }) {
  const own = store.page.sessions[session];
  const { nodes } = own;
  const { keys, keyOfNode } = own.colourings[store.state.colourBy];
  const { place, runs } = store.state;
  const [, , timing = "", shapes = ""] = place ? callFacts(store, place) : [];
  const isTimed = !Number.isNaN(nodes.typical[node]);
  const spread = `median ${duration(nodes.median[node])}, p95 ${duration(nodes.p95[node])}`;
  const kernels = barsOfCall(own, place?.track.call[place.bar] ?? -1, "device")
    .slice(0, MOST_LINKS)
    .map(({ track, bar }) =>
      element("div", {}, `${ownLabel(track, bar)}, ${duration(track.length[bar])}`),
    );
  const absence = hasCallsOf(own, runs[session])
    ? "It did not run in"
    : "This page has no calls of";
  const isOnDevice = nodes.isLaunch[node] || place?.track.kind === "device";
  const strip = runStrip(store, session, timeByRun(own, node));
  const run = button(`run ${runs[session]}`, "Show the whole run", () =>
    showRun(store, session, runs[session]),
  );
  return [
    element("h4", {}, path(nodes.name[node])),
    element(
      "p",
      { class: "ov-links ov-inline" },
      swatch(keys[keyOfNode[node]].colour),
      opLink(store, nodes.op[node]),
      ` on ${nodes.provider[node]}, in `,
      run,
    ),
    element("p", { class: "ov-placement" }, nodes.placement[node]),
    element("p", {}, nodes.explanation[node]),
    factList([
      ["this call", timing || `${absence} run ${runs[session]}`],
      ["shapes", shapes],
      ["kernels", kernels.length ? element("div", {}, ...kernels) : ""],
      ["source", sourceOf(nodes, node)],
      [
        "typical run",
        isTimed ? `${duration(nodes.typical[node])} (${share(nodes.share[node])})` : "",
      ],
      [isOnDevice ? "per launch" : "per call", isTimed ? spread : ""],
      ["per run", isTimed && nodes.calls[node] !== 1 ? count(nodes.calls[node], "call") : ""],

      ["in each run", own.runs.start.length > 1 ? strip.element : ""],
      ["module", nodes.module[node] && path(nodes.module[node])],
      ["model", nodes.model?.[node].replace(/^model /, "") ?? ""],
    ]),
    nodes.producers ? neighbourGraph(store, session, node) : "",
  ];
}

/**
 * @param {Store} store
 * @param {string} op
 */
function opLink(store, op) {
  return button(op, `Show only ${op}`, () => filterByOp(store, op));
}

/**
 * One side's column of the details of a match.
 * @param {Store} store
 * @param {number} session
 * @param {number[]} members
 * @returns {(Node | string)[]}
 */
function sideOfMatch(store, session, members) {
  const { nodes } = store.page.sessions[session];
  if (!members.length) return ["no such node", "", "", ""];
  const ranked = [...members].sort((a, b) => nodes.typical[b] - nodes.typical[a]);
  const [selected, run] = [store.state.place, store.state.runs[session]];
  const placeIn = (/** @type {number} */ node) =>
    selected?.session === session && selected.track.node[selected.bar] === node
      ? selected
      : placeOf(store.page.sessions, session, node, run);
  const each = ranked.slice(0, MOST_LINKS).map((node) => {
    const place = placeIn(node);
    return element(
      "div",
      { class: "ov-links ov-inline ov-member" },
      opLink(store, nodes.op[node]),
      ` ${duration(nodes.typical[node] || 0)}`,
      place ? ` (this call: ${duration(place.track.length[place.bar])})` : "",
      element("small", {}, place?.track.shapes[place.track.shape[place.bar]] ?? ""),
    );
  });
  const timeUs = members.reduce((sum, node) => sum + (nodes.typical[node] || 0), 0);

  return [
    element("b", {}, duration(timeUs)),
    element("div", {}, ...each),
    [...new Set(members.map((node) => nodes.provider[node]))].join(", "),
    links(store, session, ranked),
  ];
}

/**
 * A and B, side by side.
 * @param {Store} store
 * @param {Selection} selection
 */
function matchDetails(store, { session, node }) {
  const others = matchesOf(store, session, node);
  const same = others.length ? matchesOf(store, 1 - session, others[0]) : [node];
  const [a, b] = (session ? [others, same] : [same, others]).map((members, side) =>
    sideOfMatch(store, side, members),
  );
  const rows = ["typical run", "ops", "provider", "nodes"].flatMap((term, n) => [
    element("dt", {}, term),
    element("dd", {}, a[n]),
    element("dd", {}, b[n]),
  ]);
  const titles = ["", "A", "B"].map((title) => element("dt", {}, title));
  return [
    element("h4", {}, path(store.page.sessions[session].nodes.name[node])),
    element("dl", { class: "ov-sides" }, ...titles, ...rows),
  ];
}

/**
 * @param {Store} store
 * @param {Place} place A bar that is no call, such as a module or one of an application's runs.
 */
function barDetails(store, place) {
  const [title, ...lines] = callFacts(store, place);
  return [element("h4", {}, path(title)), ...lines.map((line) => element("p", {}, line))];
}

/** @param {Store} store */
export function detailPane(store) {
  const pane = element("aside", { class: "ov-details", "aria-live": "polite" });
  const close = button("✕", "Clear the selection (Esc)", () => clearSelection(store));
  close.className = "ov-close";
  const advice = linkedProse(store, store.page.nextStep);
  store.watch(["selection", "place", "measured", "colourBy", "isDark", "runs"], () => {
    const { selection, measured, place } = store.state;
    const describe = isComparison(store) ? matchDetails : nodeDetails;
    const isAdvice = !measured && !selection && !place;
    pane.hidden = isAdvice && !store.page.nextStep;
    pane.classList.toggle("ov-advice", isAdvice);
    pane.classList.toggle("ov-wide", isComparison(store) && Boolean(selection));
    if (measured) pane.replaceChildren(close, ...measuredSpan(store, measured));
    else if (selection) pane.replaceChildren(close, ...describe(store, selection));
    else if (place) pane.replaceChildren(close, ...barDetails(store, place));
    else
      pane.replaceChildren(
        element("h4", {}, isComparison(store) ? "In short" : "Next step"),
        advice,
      );
  });
  return pane;
}
