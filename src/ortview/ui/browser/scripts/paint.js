// Draws one track. However many bars are in view, it fills at most one rectangle for each pixel.

/** @import { Nodes, Track } from "./types" */
import { barsWithin, ownLabel } from "./tracks.js";

const SHORTEST_LABEL_PX = 26;
const PADDING_PX = 4;
const FAINTEST = 0.45;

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
    const number = last.match(/[._ ](\d+)$/);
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
    if (onlyRun >= 0 && track.run[bar] !== onlyRun) continue;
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
 * @property {string} [ink]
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
  forEachShape(frame, track, look.standsOut, (bar, x, width, filled) => {
    context.globalAlpha = Math.min(FAINTEST + filled, 1);
    context.fillStyle = look.colour(bar);
    const barPx = track.gauge
      ? Math.max((track.gauge.values[bar] / track.gauge.top) * height, 1)
      : height;
    context.fillRect(x, top + height - barPx, width > 3 ? width - 1 : width, barPx);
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
      context.fillStyle = look.ink ?? "";
      context.fillText(label, x + PADDING_PX, top + height / 2 + 0.5);
    }
  });
  context.globalAlpha = 1;
  context.strokeStyle = look.markColour ?? "";
  context.lineWidth = 2;
  context.fillStyle = look.markColour ?? "";
  for (const [x, width] of marked) {
    // An outline would hide a narrow bar.
    if (width > 4) context.strokeRect(x - 0.5, top, width, height);
    else context.fillRect(x - 1, top + height - 4, width + 2, 6);
  }
}
