// In a comparison, bands that join each module or node of A to its match in B.

/** @import { Row, Track } from "./types" */
/** @import { Store } from "./store.js" */
import { fittingLabel } from "./paint.js";
import { barsWithin, ownLabel } from "./tracks.js";
import { shiftOf } from "./viewport.js";

// With fewer pixels for each node than this, the bands are of modules.
const PX_PER_NODE = 14;
const NARROWEST_PX = 1.5;

/** @type {WeakMap<Track, { run: number, bars: Map<number, number> }>} */
const lastBars = new WeakMap();

/**
 * For each group, its longest bar in a run.
 * @param {Store} store
 * @param {number} session
 * @param {Track} track
 */
function barOfEachGroup(store, session, track) {
  const run = store.state.runs[session];
  if (lastBars.get(track)?.run !== run) {
    const { start, length } = store.page.sessions[session].runs;
    const [first, last] = barsWithin(track, start[run], start[run] + length[run]);
    const bars = new Map();
    for (let bar = first; bar < last; bar++) {
      const group = track.group?.[bar];
      const isLonger = !bars.has(group) || track.length[bar] > track.length[bars.get(group)];
      if (track.run[bar] === run && isLonger) bars.set(group, bar);
    }
    lastBars.set(track, { run, bars });
  }
  return lastBars.get(track)?.bars ?? new Map();
}

/**
 * Each side's track of changes, at the level that suits the window.
 * @param {Store} store
 * @param {number} widthPx
 */
export function changeTracks(store, widthPx) {
  const [a, b] = store.page.sessions.map(({ detail }) =>
    detail.tracks.filter((track) => track.kind === "change"),
  );
  if (!a.length || !b?.length) return null;
  const [from, to] = store.state.window.map((timeUs) => timeUs - shiftOf(store, 0));
  const [first, last] = barsWithin(a[a.length - 1], from, to);
  const level = (last - first) * PX_PER_NODE <= widthPx ? a.length - 1 : 0;
  return [a[level], b[level]];
}

/**
 * @param {Store} store
 * @param {CanvasRenderingContext2D} context
 * @param {Row} row
 * @param {{ left: number, width: number, ink: string }} place
 */
export function paintBands(store, context, { top, height }, { left, width, ink }) {
  const tracks = changeTracks(store, width);
  if (!tracks) return;
  const [from, to] = store.state.window;
  const shifts = tracks.map((_, session) => shiftOf(store, session));
  /** @type {(session: number, bar: number) => number[]} */
  const edges = (session, bar) => {
    const scale = width / (to - from);
    const x = left + (tracks[session].start[bar] + shifts[session] - from) * scale;
    return [x, x + tracks[session].length[bar] * scale];
  };
  const [inA, inB] = tracks.map((track, session) => barOfEachGroup(store, session, track));
  const [middle, bottom] = [top + height / 2, top + height];
  context.save();
  context.beginPath();
  context.rect(left, top, width, height);
  context.clip();
  for (const [group, bar] of inA) {
    if (!inB.has(group)) continue;
    const [[a0, a1], [b0, b1]] = [edges(0, bar), edges(1, inB.get(group))];
    const isInView = Math.max(a1, b1) >= left && Math.min(a0, b0) <= left + width;
    if (!isInView || Math.max(a1 - a0, b1 - b0) < NARROWEST_PX) continue;
    const gap = Math.min(a1 - a0, b1 - b0) > 4 ? Math.min((b1 - b0) / 12, 6) : 0;
    context.beginPath();
    context.moveTo(a0, top);
    context.bezierCurveTo(a0, middle, b0, middle, b0, bottom);
    context.lineTo(b1 - gap, bottom);
    context.bezierCurveTo(b1 - gap, middle, a1 - gap, middle, a1 - gap, top);
    context.globalAlpha = 0.42;
    context.fillStyle = tracks[0].barColours?.[bar] ?? "";
    context.fill();
    const [start, end] = [Math.max(a0, left), Math.min(a1, left + width)];
    const text = ownLabel(tracks[0], bar);
    const change = text.split(" ").pop() ?? "";
    if (end - start < context.measureText(change).width + 6) continue;
    context.globalAlpha = 1;
    context.fillStyle = ink;
    context.fillText(fittingLabel(context, [text, change], end - start - 6), start + 3, top + 8);
  }
  context.restore();
}
