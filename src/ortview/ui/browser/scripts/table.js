// A table that makes only the rows in view, so that its length costs nothing.

/** @import { Column, Table } from "./types" */
/** @import { Store } from "./store.js" */
import { filterByOp, openPage, selectNode, showRun } from "./actions.js";
import { button, element, onWidth, swatch } from "./dom.js";
import { count, share } from "./format.js";
import { layOutColumns } from "./table_columns.js";
import { everyRow, matchingRows, sortedRows } from "./table_order.js";

const ROW_PX = 23;
const ROWS_A_PAGE = 12;
const SPARE_ROWS = 6;

export class TableView {
  #store;
  #table;
  #columns;
  #titles;
  #allRows; // in their order
  /** @type {Int32Array} */
  #rows = new Int32Array();
  /** @type {Map<Column, Float64Array>} */
  #runningTotals = new Map();
  /** @type {{ column: Column, isDescending: boolean } | null} */
  #order = null;
  #cursor = -1;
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
    const { ordered, template, totalPx, hasBars } = layOutColumns(this.#table.columns, width);
    this.#columns = ordered;
    this.#scroller.classList.toggle("ov-barless", !hasBars);
    this.#scroller.classList.toggle("ov-wide", totalPx > width);
    this.#scroller.style.setProperty("--columns", template);
    this.#scroller.style.setProperty("--narrowest", `${totalPx}px`);
    this.#head.replaceChildren(...ordered.map((column) => this.#titles.get(column) ?? ""));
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
    this.#rows = rows;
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
    this.#body.style.height = `${rows.length * ROW_PX}px`;
    this.#scroller.scrollTop = 0;
    this.#cursor = this.#selectedPosition();
    this.#drawRows();
  }

  /** @param {number} row */
  #isSelected(row) {
    const { selection, runs } = this.#store.state;
    const table = this.#table;
    if (!table.nodes.length) return table.runs?.[row] === runs[0];
    if (!selection) return false;
    const own = table.nodes[selection.session]?.[row];
    const { match } = this.#store.page.sessions[selection.session];
    return (
      own === selection.node ||
      (match !== undefined && match[own] >= 0 && match[own] === match[selection.node])
    );
  }

  #selectedPosition() {
    if (this.#table.nodes.length && !this.#store.state.selection) return -1;
    return this.#rows.findIndex((row) => this.#isSelected(row));
  }

  showSelection() {
    if (this.#cursor < 0 || !this.#isSelected(this.#rows[this.#cursor])) {
      this.#cursor = this.#selectedPosition();
    }
    const [top, { scrollTop, clientHeight }] = [this.#cursor * ROW_PX, this.#scroller];
    if (this.#cursor >= 0 && (top < scrollTop || top + 2 * ROW_PX > scrollTop + clientHeight)) {
      this.#scroller.scrollTop = top - clientHeight / 2 + ROW_PX;
    }
    this.#drawRows();
  }

  /** @param {number} position */
  #choose(position) {
    const [table, row] = [this.#table, this.#rows[position]];
    const session = table.nodes.findIndex((nodes) => nodes[row] >= 0);
    this.#cursor = position;
    if (table.ops) filterByOp(this.#store, table.ops[row]);
    if (session >= 0)
      selectNode(this.#store, session, table.nodes[session][row], table.runs?.[row]);
    else if (table.runs) showRun(this.#store, 0, table.runs[row]);
    else openPage(this.#store, table.opens?.[row]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: ROWS_A_PAGE,
      PageUp: -ROWS_A_PAGE,
    }[event.key];
    if (step === undefined || !(this.#table.nodes.length || this.#table.runs)) return;
    event.preventDefault();
    this.#choose(Math.min(Math.max(this.#cursor + step, 0), this.#rows.length - 1));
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
    if (column.kind === "name" || column.kind === "text") cell.title = text;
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

  #drawRows() {
    const first = Math.max(Math.floor(this.#scroller.scrollTop / ROW_PX) - SPARE_ROWS, 0);
    const inView = Math.max(Math.ceil(this.#scroller.clientHeight / ROW_PX), ROWS_A_PAGE);
    const last = Math.min(first + inView + 2 * SPARE_ROWS, this.#rows.length);
    const drawn = [];
    for (let position = first; position < last; position++) {
      const cells = this.#columns.map((column) => this.#cell(column, position));
      const attributes = { class: "ov-row", role: "row", style: `top:${position * ROW_PX}px` };
      const row = element(
        "div",
        { ...attributes, "aria-selected": String(position === this.#cursor) },
        ...cells,
      );
      row.addEventListener("click", () => this.#choose(position));
      drawn.push(row);
    }
    this.#body.replaceChildren(...drawn);
  }
}
