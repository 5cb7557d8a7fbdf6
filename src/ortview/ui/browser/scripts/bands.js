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
  const [a, b] = store.page.sessions.map(({ detail }, session) =>
    detail.tracks.filter(
      (track) => track.kind === "change" && barOfEachGroup(store, session, track).size,
    ),
  );
  if (!a.length || !b?.length) return null;
  const [from, to] = store.state.window.map((timeUs) => timeUs - shiftOf(store, 0));
  const [first, last] = barsWithin(a[a.length - 1], from, to);
  const level = (last - first) * PX_PER_NODE <= widthPx ? a.length - 1 : 0;
  return [a[level], b[level]];
}

/**
 * The bands in view, with the largest change first.
 * @param {Store} store
 * @param {Row} row
 * @param {number} left
 * @param {number} width
 */
export function bandsOf(store, { top, height }, left, width) {
  const tracks = changeTracks(store, width);
  if (!tracks) return [];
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
  const bands = [];
  for (const [group, bar] of inA) {
    if (!inB.has(group)) continue;
    const [[a0, a1], [b0, b1]] = [edges(0, bar), edges(1, inB.get(group))];
    const isInView = Math.max(a1, b1) >= left && Math.min(a0, b0) <= left + width;
    if (!isInView || Math.max(a1 - a0, b1 - b0) < NARROWEST_PX) continue;
    const gap = Math.min(a1 - a0, b1 - b0) > 4 ? Math.min((b1 - b0) / 12, 6) : 0;
    const shape = new Path2D();
    shape.moveTo(a0, top);
    shape.bezierCurveTo(a0, middle, b0, middle, b0, bottom);
    shape.lineTo(b1 - gap, bottom);
    shape.bezierCurveTo(b1 - gap, middle, a1 - gap, middle, a1 - gap, top);
    const isWiderInB = b1 - b0 > a1 - a0;
    const [start, end] = isWiderInB ? [b0, b1] : [a0, a1];
    bands.push({
      shape,
      place: { session: 0, track: tracks[0], bar },
      lengthsUs: [tracks[0].length[bar], tracks[1].length[inB.get(group)]],
      label: {
        start: Math.max(start, left),
        end: Math.min(end, left + width),
        y: isWiderInB ? bottom - 8 : top + 8,
      },
    });
  }
  const change = (/** @type {{ lengthsUs: number[] }} */ { lengthsUs: [a, b] }) => Math.abs(b - a);
  return bands.sort((one, other) => change(other) - change(one));
}

/**
 * @param {Store} store
 * @param {CanvasRenderingContext2D} context
 * @param {Row} row
 * @param {{ left: number, width: number, ink: string }} area
 */
export function paintBands(store, context, row, { left, width, ink }) {
  const bands = bandsOf(store, row, left, width);
  context.save();
  context.beginPath();
  context.rect(left, row.top, width, row.height);
  context.clip();
  context.globalAlpha = 0.42;
  for (const { shape, place } of bands) {
    context.fillStyle = place.track.barColours?.[place.bar] ?? "";
    context.fill(shape);
  }
  context.globalAlpha = 1;
  context.fillStyle = ink;
  let taken = { start: 0, end: 0, y: 0 };
  for (const [rank, { place, label }] of bands.entries()) {
    const text = ownLabel(place.track, place.bar);
    const [roomPx, change] = [label.end - label.start - 6, text.split(": ").pop() ?? ""];
    if (!rank) {
      // The largest change has its label, however narrow its band is.
      const textPx = context.measureText(text).width + 6;
      const start = Math.max(Math.min(label.start, left + width - textPx), left);
      taken = { start, end: start + textPx, y: label.y };
      context.fillText(text, start + 3, label.y);
    } else if (label.y !== taken.y || label.start > taken.end || label.end < taken.start) {
      const fits = roomPx >= context.measureText(change).width;
      if (fits)
        context.fillText(fittingLabel(context, [text, change], roomPx), label.start + 3, label.y);
    }
  }
  context.restore();
}
