// How wide a table's columns are, and which come first where they do not all fit.

/** @import { Column } from "./types" */
import { FONT, element } from "./dom.js";

const BAR_PX = 70;
const PADDING_PX = 19;
const SWATCH_PX = 15;
const ROOM_FOR_BARS_PX = 480;

const ruler = /** @type {CanvasRenderingContext2D} */ (element("canvas").getContext("2d"));

/**
 * @param {string[]} texts
 * @param {string} style
 */
function widestPx(texts, style) {
  ruler.font = `${style} ${FONT}`;
  return Math.ceil(Math.max(0, ...texts.map((text) => ruler.measureText(text).width)));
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
  const wanted = { name: Math.min(340, tablePx * 0.36), text: 170 }[column.kind] ?? widest;
  return { narrowest: Math.min(wanted, widest), widest };
}

/**
 * The columns that matter most and fit keep their order. The others follow, a scroll away.
 * @param {Column[]} columns
 * @param {number} tablePx
 */
export function layOutColumns(columns, tablePx) {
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
  const template = sizes.map((one) => `minmax(${one.narrowest}px,${one.widest}px)`).join(" ");
  return { ordered, template, totalPx, hasBars: tablePx >= ROOM_FOR_BARS_PX };
}
