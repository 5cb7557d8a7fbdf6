// Draws one track. However many bars are in view, it fills at most one rectangle for each pixel.

/** @import { Nodes, Track } from "./types" */
import { barsWithin, isInRun, ownLabel } from "./tracks.js";

const SHORTEST_LABEL_PX = 26;
const PADDING_PX = 4;
const FAINTEST = 0.45;
const SMALLEST_FOUND_PX = 4;
const DOT_PX = 3;

/**
 * @typedef {object} Frame
 * @property {CanvasRenderingContext2D} context
 * @property {number} left
 * @property {number} width
 * @property {number} top
 * @property {number} height
 * @property {number} fromUs In the track's own time.
 * @property {number} toUs
 * @property {number} onlyRun Or -1, for every run.
 */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string[]} choices From the most telling to the shortest.
 * @param {number} roomPx
 */
export function fittingLabel(context, choices, roomPx) {
  const whole = choices.find((text) => context.measureText(text).width <= roomPx);
  if (whole !== undefined) return whole;
  const last = choices[choices.length - 1];
  const kept = Math.floor((last.length * roomPx) / context.measureText(last).width) - 2;
  // Under three letters say nothing.
  return kept >= 3 ? `${last.slice(0, kept)}…` : "";
}

/**
 * @param {Track} track
 * @param {number} bar
 * @param {Nodes} nodes
 */
export function labelChoices(track, bar, nodes) {
  const node = track.node[bar];
  if (node < 0) {
    const last = ownLabel(track, bar).split("/").pop() ?? "";
    const number = last.match(/^run (\d+)$/);
    return number ? [last, number[1]] : [last];
  }
  const name = nodes.name[node];
  return [
    name,
    name.split("/").slice(-3).join("/"),
    name.split("/").slice(-2).join("/"),
    nodes.op[node],
  ];
}

/**
 * Calls `visit` for each bar that is a pixel wide, and once for each pixel of narrower ones, with
 * the bar that matters most there and the share of the pixel that they fill.
 * @param {Frame} frame
 * @param {Track} track
 * @param {(bar: number) => boolean} standsOut Such a bar wins its pixel.
 * @param {(bar: number, x: number, width: number, filled: number) => void} visit
 */
function forEachShape({ left, width, fromUs, toUs, onlyRun }, track, standsOut, visit) {
  const scale = width / (toUs - fromUs);
  const [first, last] = barsWithin(track, fromUs, toUs);
  let [pixel, main, mainWeight, filled] = [-1, -1, -1, 0];
  for (let bar = first; bar < last; bar++) {
    if (!isInRun(track, bar, onlyRun)) continue;
    const start = (track.start[bar] - fromUs) * scale;
    const length = track.length[bar] * scale;
    if (main >= 0 && (length >= 1 || Math.floor(start) !== pixel)) {
      visit(main, left + pixel, 1, filled);
      [main, mainWeight, filled] = [-1, -1, 0];
    }
    if (length >= 1) {
      const x = Math.max(start, 0);
      visit(bar, left + x, Math.min(start + length, width) - x, 1);
    } else {
      pixel = Math.max(Math.floor(start), 0);
      filled += length;
      const weight = standsOut(bar) ? length + 1 : length;
      if (weight > mainWeight) {
        main = bar;
        mainWeight = weight;
      }
    }
  }
  if (main >= 0) visit(main, left + pixel, 1, filled);
}

/**
 * @typedef {object} Look
 * @property {(bar: number) => string} colour
 * @property {(bar: number) => boolean} standsOut
 * @property {(bar: number) => boolean} [isMarked]
 * @property {(bar: number) => string[]} [labels]
 * @property {(bar: number) => string} [ink]
 * @property {string} [markColour]
 */

/**
 * @param {Frame} frame
 * @param {Track} track
 * @param {Look} look
 */
export function paintTrack(frame, track, look) {
  const { context, top, height } = frame;
  /** @type {[number, number][]} */
  const marked = [];
  /** @type {[number, number][]} */
  const small = [];
  forEachShape(frame, track, look.standsOut, (bar, x, width, filled) => {
    if (width < SMALLEST_FOUND_PX && look.standsOut(bar)) small.push([bar, x]);
    context.globalAlpha = Math.min(FAINTEST + filled, 1);
    context.fillStyle = look.colour(bar);
    const barPx = track.gauge
      ? Math.max((track.gauge.values[bar] / track.gauge.top) * height, 1)
      : height;
    const isApart = width > 3 && !track.gauge;
    context.fillRect(x, top + height - barPx, isApart ? width - 1 : Math.ceil(width), barPx);
    // Layers are laid end to end. A ragged lower edge says that their places are not measured.
    if (track.kind === "layers") {
      for (let at = Math.ceil(x / 6) * 6; at < x + width; at += 6) {
        context.clearRect(at, top + height - 4, 3, 4);
      }
    }
    if (look.isMarked?.(bar)) marked.push([x, width]);
    if (look.labels && width >= SHORTEST_LABEL_PX) {
      // A bar is cut at the window's edge, so its label stays in view.
      const label = fittingLabel(context, look.labels(bar), width - 2 * PADDING_PX);
      context.fillStyle = look.ink?.(bar) ?? "";
      context.fillText(label, x + PADDING_PX, top + height / 2 + 0.5);
    }
  });
  context.globalAlpha = 1;
  for (const [bar, x] of small) {
    context.fillStyle = look.colour(bar);
    context.fillRect(x - 1, top, SMALLEST_FOUND_PX, height);
  }
  context.strokeStyle = look.markColour ?? "";
  context.lineWidth = 2;
  context.fillStyle = look.markColour ?? "";
  for (const [x, width] of marked) {
    // An outline would hide a narrow bar.
    if (width > 4) context.strokeRect(x - 0.5, top, width, height);
    else context.fillRect(x - 1, top + height - 4, width + 2, 6);
  }
}

/**
 * A level that holds from each bar to the next, such as the memory in use.
 * @param {Frame} frame
 * @param {Track} track
 * @param {string} colour
 */
export function paintLevel(frame, track, colour) {
  const { context, top, height } = frame;
  const { values, top: most } = /** @type {NonNullable<Track["gauge"]>} */ (track.gauge);
  const [bottom, area] = [top + height, new Path2D()];
  let [lastX, lastY, lastRun] = [NaN, bottom, NaN];
  forEachShape(
    frame,
    track,
    () => false,
    (bar, x, width) => {
      const y = bottom - (values[bar] / most) * height;
      if (track.run[bar] === lastRun) area.lineTo(x, lastY);
      else {
        area.lineTo(lastX, bottom);
        area.moveTo(x, bottom);
      }
      area.lineTo(x, y);
      area.lineTo(x + width, y);
      [lastX, lastY, lastRun] = [x + width, y, track.run[bar]];
    },
  );
  area.lineTo(lastX, bottom);
  context.fillStyle = context.strokeStyle = colour;
  context.lineWidth = 1;
  context.stroke(area);
  context.globalAlpha = 0.3;
  context.fill(area);
  context.globalAlpha = 1;
}

/**
 * How far down its row the dot of a run lies, from 0 to 1, on a log scale.
 * @param {Track} track
 * @param {number} bar
 */
export function dotShare({ gauge }, bar) {
  if (!gauge) return 0;
  return Math.log(gauge.top / Math.max(gauge.values[bar], 1)) / Math.log(gauge.top / gauge.bottom);
}

/**
 * @param {Frame} frame
 * @param {Track} track
 */
export function paintDots({ context, left, width, top, height, fromUs, toUs }, track) {
  const [first, last] = barsWithin(track, fromUs, toUs);
  for (let bar = first; bar < last; bar++) {
    const x = left + ((track.start[bar] - fromUs) / (toUs - fromUs)) * width;
    // A run that can be opened is larger.
    const size = track.run[bar] < 0 ? DOT_PX - 1 : DOT_PX + 1;
    context.fillStyle = track.barColours?.[bar] ?? track.colour;
    context.fillRect(x - size / 2, top + dotShare(track, bar) * height - size / 2, size, size);
  }
}
