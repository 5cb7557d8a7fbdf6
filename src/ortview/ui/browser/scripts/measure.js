// What lies in a dragged span.

/** @import { Span } from "./types" */
/** @import { Store } from "./store.js" */
import { selectNode } from "./actions.js";
import { button, element, path, swatch } from "./dom.js";
import { count, duration, share } from "./format.js";
import { barsWithin, showsWork, workOf } from "./tracks.js";
import { isComparison, shiftOf } from "./viewport.js";

const MOST_ROWS = 5;

/**
 * Each node's time in a span. A bar that the span cuts counts in part.
 * @param {Store} store
 * @param {number} session
 * @param {Span} span
 */
function timeByNode(store, session, span) {
  const own = store.page.sessions[session];
  const [from, to] = span.map((timeUs) => timeUs - shiftOf(store, session));
  const timesUs = new Float64Array(own.nodes.name.length);
  let calls = 0;
  for (const track of own.detail.tracks.filter(showsWork)) {
    const [first, last] = barsWithin(track, from, to);
    for (let bar = first; bar < last; bar++) {
      if (isComparison(store) && track.run[bar] !== store.state.runs[session]) continue;
      const [start, length] = [track.start[bar], track.length[bar]];
      const insideUs = Math.min(start + length, to) - Math.max(start, from);
      if (track.kind === "host") calls += 1;
      if (length > 0 && track.node[bar] >= 0)
        timesUs[track.node[bar]] += (workOf(track, bar) * insideUs) / length;
    }
  }
  return { timesUs, calls };
}

/**
 * The largest sums of `timesUs` by a key, each with its slowest node.
 * @param {Float64Array} timesUs
 * @param {(node: number) => string | number} keyOf
 */
function largest(timesUs, keyOf) {
  /** @type {Map<string | number, { node: number, timeUs: number }>} */
  const groups = new Map();
  timesUs.forEach((timeUs, node) => {
    if (timeUs <= 0) return;
    const group = groups.get(keyOf(node)) ?? { node, timeUs: 0 };
    if (timeUs > timesUs[group.node]) group.node = node;
    group.timeUs += timeUs;
    groups.set(keyOf(node), group);
  });
  return [...groups.values()].sort((a, b) => b.timeUs - a.timeUs).slice(0, MOST_ROWS);
}

/**
 * @param {Store} store
 * @param {number} session
 * @param {Span} span
 */
function sums(store, session, span) {
  const { nodes, colourings } = store.page.sessions[session];
  const { keys, keyOfNode } = colourings[store.state.colourBy];
  const { timesUs, calls } = timeByNode(store, session, span);
  const totalUs = timesUs.reduce((sum, timeUs) => sum + timeUs, 0);
  /** @type {(labels: string[], keyOf: (node: number) => string | number) => HTMLElement} */
  const list = (labels, keyOf) => {
    const rows = largest(timesUs, keyOf).flatMap(({ node, timeUs }) => [
      swatch(keys[keyOfNode[node]].colour),
      button(path(labels[node]), nodes.name[node], () => selectNode(store, session, node)),
      element("span", {}, duration(timeUs)),
      element("span", {}, share(timeUs / totalUs)),
    ]);
    return element("div", { class: "ov-sums ov-links" }, ...rows);
  };
  const side = isComparison(store) ? `${"AB"[session]}: ` : "";
  return [
    element("p", {}, `${side}${count(calls, "call")}, with ${duration(totalUs)} of node time`),
    list(nodes.op, (node) => nodes.op[node]),
    list(nodes.name, (node) => node),
  ];
}

/**
 * @param {Store} store
 * @param {Span} span
 */
export function measuredSpan(store, span) {
  const title = element("h4", {}, `A span of ${duration(span[1] - span[0])}`);
  if (store.page.pages) return [title];
  return [title, ...store.page.sessions.flatMap((_, session) => sums(store, session, span))];
}
