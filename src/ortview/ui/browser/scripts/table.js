// A table that makes only the rows in view, so that its length costs nothing.

/** @import { Column, Table } from "./types" */
/** @import { Store } from "./store.js" */
import { clearSelection, filterByOp, openPage, selectNode, showRun } from "./actions.js";
import { button, element, onWidth, onceAFrame, swatch } from "./dom.js";
import { count, share } from "./format.js";
import { layOutColumns } from "./table_columns.js";
import { everyRow, matchingRows, sortedRows } from "./table_order.js";
import { Tree } from "./tree.js";

const [ROW_PX, STACKED_ROW_PX] = [23, 40];
// In a narrower table, a name has a line of its own.
const STACKED_BELOW_PX = 440;
const NARROWEST_BARS_PX = 120;
const ROWS_A_PAGE = 12;
const SPARE_ROWS = 6;

export class TableView {
  #store;
  #table;
  #columns;
  #titles;
  #allRows; // in their order
  /** @type {Int32Array} */
  #matching = new Int32Array();
  /** @type {Int32Array} Those in view. */
  #rows = new Int32Array();
  /** @type {Map<Column, Float64Array>} */
  #runningTotals = new Map();
  /** @type {{ column: Column, isDescending: boolean } | null} */
  #order = null;
  #cursor = -1; // a row
  #tree;
  #rowPx = ROW_PX;
  #barsPx = 0;
  /** @type {Map<number, HTMLCanvasElement>} */
  #canvases = new Map();
  #head = element("div", { class: "ov-head ov-row", role: "row" });
  #body = element("div", { class: "ov-body", role: "rowgroup" });
  #scroller = element(
    "div",
    { class: "ov-table", role: "grid", tabindex: "0" },
    this.#head,
    this.#body,
  );
  #note = element("p", { class: "ov-note" });
  element = element("div", { class: "ov-table-holder" }, this.#scroller, this.#note);

  /**
   * @param {Store} store
   * @param {Table} table
   */
  constructor(store, table) {
    this.#store = store;
    this.#table = table;
    this.#columns = table.columns;
    this.#tree = table.tree && new Tree(store, table.tree);
    this.#allRows = everyRow(table);
    this.#titles = new Map(table.columns.map((column) => [column, this.#title(column)]));
    onWidth(this.#scroller, (width) => this.#fit(width));
    new ResizeObserver(() => this.#drawRows()).observe(this.#scroller);
    this.#scroller.addEventListener("scroll", () => this.#drawRows());
    this.#scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.sort();
  }

  /** @param {number} width */
  #fit(width) {
    const { columns } = this.#table;
    const isStacked = width < STACKED_BELOW_PX && ["name", "tree"].includes(columns[0]?.kind);
    const { ordered, template, totalPx, hasBars } = layOutColumns(columns, width, isStacked);
    this.#rowPx = isStacked ? STACKED_ROW_PX : ROW_PX;
    this.#barsPx = this.#tree && width - totalPx > NARROWEST_BARS_PX ? width - totalPx - 16 : 0;
    this.#scroller.classList.toggle("ov-stacked", isStacked);
    this.#columns = ordered;
    this.#scroller.classList.toggle("ov-barless", !hasBars);
    this.#scroller.classList.toggle("ov-wide", totalPx > width);
    this.#scroller.style.setProperty("--columns", template + (this.#barsPx ? " 1fr" : ""));
    this.#scroller.style.setProperty("--narrowest", `${totalPx}px`);
    this.#head.replaceChildren(...ordered.map((column) => this.#titles.get(column) ?? ""));
    if (this.#barsPx)
      this.#head.append(element("div", { class: "ov-spans" }, "calls, in the timeline's window"));
    if (this.#store.state.sort) this.#drawRows();
    else this.showSelection();
  }

  /** @param {Column} column */
  #title(column) {
    const title = button(column.title, column.meaning, () => {
      const isDescending =
        this.#order?.column === column ? !this.#order.isDescending : Boolean(column.values);
      this.#store.set({ sort: { title: column.title, isDescending } });
    });
    title.disabled = column.isRunningTotal;
    return element("div", { class: `ov-${column.kind}`, role: "columnheader" }, title);
  }

  /** Applies the chosen order, if this table has its column, and else its own. */
  sort() {
    const [table, { sort }] = [this.#table, this.#store.state];
    const chosen = table.columns.find((column) => column.title === sort?.title);
    const column = chosen ?? table.columns.find(({ isSorted }) => isSorted);
    const isDescending = chosen && sort ? sort.isDescending : true;
    this.#order = column ? { column, isDescending } : null;
    this.#allRows = chosen ? sortedRows(table, chosen, isDescending) : everyRow(table);
    this.filter();
  }

  /** Applies the search. */
  filter() {
    const [table, order] = [this.#table, this.#order];
    const rows = matchingRows(this.#store, table, this.#allRows);
    this.#matching = rows;
    this.#listRows();
    this.#titles.forEach((title, column) => {
      const direction = order?.isDescending ? "descending" : "ascending";
      title.setAttribute("aria-sort", order?.column === column ? direction : "none");
      const { values } = column;
      if (column.isRunningTotal && values) {
        const totals = new Float64Array(rows.length);
        for (let n = 0, total = 0; n < rows.length; n++) totals[n] = total += values[rows[n]];
        this.#runningTotals.set(column, totals);
      }
    });
    const notes = [];
    if (!table.length) notes.push(table.empty);
    else if (rows.length < table.length)
      notes.push(
        `The filter keeps ${rows.length.toLocaleString("en")} of ${count(table.length, "row")}.`,
      );
    if (table.hidden) notes.push(`${count(table.hidden, "more row")} are not shown here.`);
    this.#note.textContent = notes.join(" ");
    this.#scroller.hidden = !rows.length;
    this.#scroller.scrollTop = 0;
    this.#drawRows();
  }

  #listRows() {
    const tree = this.#tree;
    this.#rows = tree ? this.#matching.filter((row) => tree.isInView(row)) : this.#matching;
  }

  /** @param {number} row */
  #isSelected(row) {
    const { selection, runs } = this.#store.state;
    const table = this.#table;
    if (table.opens) return row === this.#cursor;
    if (!table.nodes.length) return table.runs?.[row] === runs[0];
    if (!selection) return false;
    const own = table.nodes[selection.session]?.[row];
    const { match } = this.#store.page.sessions[selection.session];
    return (
      own === selection.node ||
      (match !== undefined && match[own] >= 0 && match[own] === match[selection.node])
    );
  }

  showSelection() {
    const { selection } = this.#store.state;
    if (this.#tree) {
      if (selection) this.#cursor = this.#tree.reveal(selection.session, selection.node);
      this.#listRows();
    } else if (this.#cursor < 0 || !this.#isSelected(this.#cursor)) {
      const isNone = this.#table.nodes.length && !selection;
      this.#cursor = isNone ? -1 : (this.#rows.find((row) => this.#isSelected(row)) ?? -1);
    }
    this.#showCursor();
  }

  #showCursor() {
    const { scrollTop, clientHeight } = this.#scroller;
    const top = this.#rows.indexOf(this.#cursor) * this.#rowPx;
    this.#body.style.height = `${this.#rows.length * this.#rowPx}px`;
    if (top >= 0 && (top < scrollTop || top + 2 * this.#rowPx > scrollTop + clientHeight)) {
      this.#scroller.scrollTop = top - clientHeight / 2 + this.#rowPx;
    }
    this.#drawRows();
  }

  /**
   * Selects what a row stands for.
   * @param {number} row
   * @param {boolean} opens Whether it also opens a session, or opens or folds a row of a tree.
   */
  #choose(row, opens) {
    const [store, table, tree] = [this.#store, this.#table, this.#tree];
    const session = table.nodes.findIndex((nodes) => nodes[row] >= 0);
    const main = tree && !tree.canOpen(row) && tree.mainNode(row);
    if (tree && !main) {
      clearSelection(store);
      if (opens) tree.toggle(row);
      this.#listRows();
    }
    this.#cursor = row;
    if (table.ops) filterByOp(store, table.ops[row]);
    if (main) selectNode(store, main.session, main.node);
    else if (table.opens) opens && openPage(store, table.opens[row], table.runs?.[row]);
    else if (session >= 0 && !tree)
      selectNode(store, session, table.nodes[session][row], table.runs?.[row], table.calls?.[row]);
    else if (table.runs) showRun(store, 0, table.runs[row]);
    this.#cursor = row;
    this.#showCursor();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: ROWS_A_PAGE, PageUp: -ROWS_A_PAGE }[
      event.key
    ];
    const isOpening = { ArrowRight: true, ArrowLeft: false }[event.key];
    if (event.target !== this.#scroller) return;
    if (step !== undefined) {
      const position = this.#rows.indexOf(this.#cursor) + step;
      this.#choose(this.#rows[Math.min(Math.max(position, 0), this.#rows.length - 1)], false);
    } else if (event.key === "Enter" && this.#cursor >= 0) {
      this.#choose(this.#cursor, true);
    } else if (isOpening !== undefined && this.#tree && this.#cursor >= 0) {
      this.#tree.toggle(this.#cursor, isOpening);
      this.#listRows();
      this.#showCursor();
    } else return;
    event.preventDefault();
  }

  /**
   * @param {Column} column
   * @param {number} position
   */
  #cell(column, position) {
    const [row, totals] = [this.#rows[position], this.#runningTotals.get(column)];
    const text = totals ? share(Math.min(totals[position], 1)) : column.texts[row];
    const cell = element(
      "div",
      { class: `ov-${column.kind}`, role: "gridcell" },
      element("bdi", {}, text),
    );
    if (["name", "text", "tree"].includes(column.kind)) cell.title = text;
    if (column.kind === "tree") this.#tree?.decorate(row, cell);
    if (column.isOp && !this.#table.ops) {
      cell.classList.add("ov-op");
      cell.title = `Show only ${text}`;
      cell.addEventListener("click", () => filterByOp(this.#store, text));
    }
    if (column.swatches) cell.prepend(swatch(column.swatches[row]));
    if (column.fullBar && column.values) {
      const length = column.values[row] / column.fullBar;
      const style = `width:${Math.abs(length) * 100}%;background:${this.#table.colours[row]}`;
      cell.append(
        element("b", { class: length < 0 ? "ov-fall" : "ov-rise" }, element("i", { style })),
      );
    }
    return cell;
  }

  /** Follows the timeline. */
  drawBars = onceAFrame(() => this.#tree?.paint(this.#canvases, this.#barsPx));

  #drawRows() {
    const rowPx = this.#rowPx;
    this.#body.style.height = `${this.#rows.length * rowPx}px`;
    this.#canvases.clear();
    const first = Math.max(Math.floor(this.#scroller.scrollTop / rowPx) - SPARE_ROWS, 0);
    const inView = Math.max(Math.ceil(this.#scroller.clientHeight / rowPx), ROWS_A_PAGE);
    const last = Math.min(first + inView + 2 * SPARE_ROWS, this.#rows.length);
    const drawn = [];
    for (let position = first; position < last; position++) {
      const cells = this.#columns.map((column) => this.#cell(column, position));
      const number = this.#rows[position];
      if (this.#barsPx) {
        const canvas = element("canvas");
        this.#canvases.set(number, canvas);
        cells.push(element("div", { class: "ov-spans" }, canvas));
      }
      const attributes = { class: "ov-row", role: "row", style: `top:${position * rowPx}px` };
      const row = element(
        "div",
        { ...attributes, "aria-selected": String(number === this.#cursor) },
        ...cells,
      );
      row.addEventListener("click", () => this.#choose(number, true));
      drawn.push(row);
    }
    this.#body.replaceChildren(...drawn);
    if (this.#barsPx) this.drawBars();
  }
}
