// How wide a table's columns are, and which come first where they do not all fit.

/** @import { Column } from "./types" */
import { FONT, element } from "./dom.js";

const BAR_PX = 70;
const PADDING_PX = 20;
const SWATCH_PX = 15;
const NARROWEST_TEXT_PX = 60;
const ROOM_FOR_BARS_PX = 480;

const ruler = /** @type {CanvasRenderingContext2D} */ (element("canvas").getContext("2d"));

/**
 * @param {string[]} texts
 * @param {string} style
 */
function widestPx(texts, style) {
  ruler.font = `${style} ${FONT}`;
  // A table's digits all have the same width, and a canvas's do not.
  const widths = texts.map((text) => ruler.measureText(text.replace(/\d/g, "0")).width);
  return Math.ceil(Math.max(0, ...widths));
}

/**
 * Names and texts share the room that numbers leave.
 * @param {Column} column
 * @param {number} tablePx
 */
function widths(column, tablePx) {
  let cellPx = widestPx(column.longest, "13px");
  if (column.fullBar && tablePx >= ROOM_FOR_BARS_PX) cellPx += BAR_PX;
  if (column.swatches) cellPx += SWATCH_PX;
  const widest = Math.max(cellPx, widestPx([`${column.title} ▾`], "600 12px")) + PADDING_PX;
  if (column.kind === "tree")
    return { narrowest: Math.min(200, tablePx * 0.4), widest: Math.min(widest + 70, 360) };
  const wanted = { name: Math.min(340, tablePx * 0.36), text: 170 }[column.kind] ?? widest;
  return { narrowest: Math.min(wanted, widest), widest };
}

/**
 * The columns that matter most keep their order, and fill the width. The others follow, wholly out
 * of view, so that no number is cut.
 * @param {Column[]} columns
 * @param {number} tablePx
 * @param {boolean} isStacked Whether the first column has a line of its own.
 * @returns {{ ordered: Column[], template: string, totalPx: number, hasBars: boolean }}
 */
export function layOutColumns(columns, tablePx, isStacked) {
  if (isStacked) {
    const others = layOutColumns(columns.slice(1), tablePx, false);
    return { ...others, ordered: [columns[0], ...others.ordered] };
  }
  const fitting = new Set();
  let totalPx = 0;
  for (const column of [...columns].sort((a, b) => a.rank - b.rank)) {
    totalPx += widths(column, tablePx).narrowest;
    if (totalPx <= tablePx || column.rank === 0) fitting.add(column);
  }
  const ordered = [
    ...columns.filter((column) => fitting.has(column)),
    ...columns.filter((column) => !fitting.has(column)),
  ];
  const sizes = ordered.map((column) => widths(column, tablePx));
  const sizesPx = sizes.map(({ narrowest }) => narrowest);
  let sparePx = tablePx - sizesPx.slice(0, fitting.size).reduce((sum, px) => sum + px, 0);
  for (let n = 0; n < fitting.size; n++) {
    // Text may be cut, so it takes up what is spare, and gives up what is lacking.
    const isText = ["name", "text", "tree"].includes(ordered[n].kind);
    const leastPx = isText ? Math.min(NARROWEST_TEXT_PX, sizesPx[n]) : sizesPx[n];
    const sizePx = Math.max(Math.min(sizesPx[n] + sparePx, sizes[n].widest), leastPx);
    sparePx -= sizePx - sizesPx[n];
    sizesPx[n] = sizePx;
  }
  if (fitting.size < ordered.length) sizesPx[0] += Math.max(sparePx, 0);
  const template = sizesPx.map((px) => `${px}px`).join(" ");
  totalPx = sizesPx.reduce((sum, px) => sum + px, 0);
  return { ordered, template, totalPx, hasBars: tablePx >= ROOM_FOR_BARS_PX };
}
