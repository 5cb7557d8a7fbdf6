// Which of a table's rows are shown, and in which order.

/** @import { Column, Numbers, Table } from "./types" */
/** @import { Store } from "./store.js" */
import { foundNodes, namesNodes, wordsOf } from "./search.js";

/** @type {WeakMap<Table, string[]>} */
const rowTexts = new WeakMap();

/** @param {Table} table */
function searchableRows(table) {
  let texts = rowTexts.get(table);
  if (!texts) {
    const columns = table.columns.filter((column) => !column.values);
    texts = Array.from({ length: table.length }, (_, row) =>
      columns
        .map((column) => column.texts[row])
        .join(" ")
        .toLowerCase(),
    );
    rowTexts.set(table, texts);
  }
  return texts;
}

/** @param {Table} table */
export function everyRow(table) {
  return new Int32Array(table.length).map((_, row) => row);
}

/**
 * Rows of single nodes go by the search of nodes, and others by their own words.
 * @param {Store} store
 * @param {Table} table
 * @param {Int32Array} rows
 */
export function matchingRows(store, table, rows) {
  const words = wordsOf(store.state.search);
  if (words.length && table.tree) {
    const { parents, rowOfNode } = table.tree;
    const kept = new Set();
    rowOfNode.forEach((rowOf, side) => {
      const found = foundNodes(store.page.sessions[side], store.state.search);
      rowOf.forEach((row, node) => found?.[node] && kept.add(row));
    });
    // A set visits what is added to it, so this reaches every ancestor.
    for (const row of kept) if (parents[row] >= 0) kept.add(parents[row]);
    return rows.filter((row) => kept.has(row));
  }
  if (!words.length || !table.nodes.length) return rows;
  const isFound = foundNodes(store.page.sessions[0], store.state.search);
  if (table.isOfSingleNodes) return rows.filter((row) => isFound?.[table.nodes[0][row]]);
  if (table.members) {
    const isKept = new Uint8Array(table.length);
    table.members.forEach((members, side) => {
      const found = foundNodes(store.page.sessions[side], store.state.search);
      members.nodes.forEach((node, n) => (isKept[members.rows[n]] |= found?.[node] ?? 0));
    });
    return rows.filter((row) => isKept[row]);
  }
  // A table of ops stays whole, so that the next one is a click away.
  if (words.some(namesNodes)) return rows;
  const texts = searchableRows(table);
  return rows.filter((row) => words.every((word) => texts[row].includes(word)));
}

/**
 * Each row before its children, which keep their order.
 * @param {Int32Array} rows
 * @param {Numbers} parents
 */
function inTreeOrder(rows, parents) {
  /** @type {Map<number, number[]>} */
  const children = new Map();
  for (const row of rows) {
    if (!children.has(parents[row])) children.set(parents[row], []);
    children.get(parents[row])?.push(row);
  }
  /** @type {(parent: number) => number[]} */
  const below = (parent) => (children.get(parent) ?? []).flatMap((row) => [row, ...below(row)]);
  return Int32Array.from(below(-1));
}

/**
 * Missing values come last either way.
 * @param {Table} table
 * @param {Column} column
 * @param {boolean} isDescending
 */
export function sortedRows(table, { values, ranks }, isDescending) {
  const rows = everyRow(table);
  const sign = isDescending ? -1 : 1;
  const keys = new Float64Array(values ?? ranks ?? rows).map((value) =>
    Number.isNaN(value) ? Number.MAX_VALUE : sign * value,
  );
  rows.sort((a, b) => keys[a] - keys[b]);
  return table.tree ? inTreeOrder(rows, table.tree.parents) : rows;
}
