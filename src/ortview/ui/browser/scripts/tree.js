// The rows of a table that is a tree: which are open, which hold a node, and their bars.
/** @import { Table } from "./types" */
/** @import { Store } from "./store.js" */
import { element, freshContext } from "./dom.js";
import { barsWithin, isInRun, showsWork, workOf } from "./tracks.js";
import { onlyRun, shiftOf } from "./viewport.js";

const BARS_PX = 15;
const FAINTEST = 0.35;

export class Tree {
  #store;
  #tree;
  /** For each row, the first row after it that is not inside it. */
  #ends;

  /**
   * @param {Store} store
   * @param {NonNullable<Table["tree"]>} tree
   */
  constructor(store, tree) {
    this.#store = store;
    this.#tree = tree;
    this.#ends = Int32Array.from(tree.parents, (_, row) => row + 1);
    for (let row = tree.parents.length - 1; row >= 0; row--) {
      const parent = tree.parents[row];
      if (parent >= 0) this.#ends[parent] = Math.max(this.#ends[parent], this.#ends[row]);
    }
  }

  /** @param {number} row */
  canOpen(row) {
    return this.#ends[row] > row + 1;
  }

  /**
   * @param {number} row
   * @param {boolean} [isOpen] By default, the opposite of what it is.
   */
  toggle(row, isOpen = !this.#tree.isOpen[row]) {
    this.#tree.isOpen[row] = Number(isOpen);
  }

  /**
   * Opens the rows around a node, and returns its own.
   * @param {number} session
   * @param {number} node
   */
  reveal(session, node) {
    const { parents, rowOfNode } = this.#tree;
    const row = rowOfNode[session][node];
    for (let above = parents[row]; above >= 0; above = parents[above]) this.toggle(above, true);
    return row;
  }

  /** @param {number} row */
  isInView(row) {
    const { parents, isOpen } = this.#tree;
    for (let above = parents[row]; above >= 0; above = parents[above]) {
      if (!isOpen[above]) return false;
    }
    return true;
  }

  /**
   * The costliest node in a row, of the first side that has one.
   * @param {number} row
   */
  mainNode(row) {
    for (const [session, { nodes }] of this.#store.page.sessions.entries()) {
      const node = nodes.ranked.find((one) => this.#tree.rowOfNode[session][one] === row);
      if (node !== undefined) return { session, node };
    }
    return null;
  }

  /**
   * A row's name, behind its indent and its arrow.
   * @param {number} row
   * @param {HTMLElement} cell
   */
  decorate(row, cell) {
    const arrow = this.#tree.isOpen[row] ? "▾" : "▸";
    const style = `margin-left:${this.#tree.depths[row] * 12}px`;
    cell.prepend(element("span", { class: "ov-arrow", style }, this.canOpen(row) ? arrow : ""));
  }

  /**
   * Draws the calls of some rows within the timeline's window. A comparison has A above B.
   * @param {Map<number, HTMLCanvasElement>} canvases By row.
   * @param {number} width
   */
  paint(canvases, width) {
    const [{ sessions }, { window, colourBy }] = [this.#store.page, this.#store.state];
    const { parents, rowOfNode } = this.#tree;
    const contexts = new Map(
      [...canvases].map(([row, one]) => [row, freshContext(one, width, BARS_PX)]),
    );
    const [scale, height] = [width / (window[1] - window[0]), (BARS_PX + 1) / sessions.length];
    sessions.forEach(({ detail, colourings }, session) => {
      const [from, run] = [
        window[0] - shiftOf(this.#store, session),
        onlyRun(this.#store, session),
      ];
      const { keys, keyOfNode } = colourings[colourBy];
      const lastPixel = new Map();
      for (const track of detail.tracks.filter(showsWork)) {
        const [first, last] = barsWithin(track, from, from + width / scale);
        for (let bar = first; bar < last; bar++) {
          const node = track.node[bar];
          if (node < 0 || !isInRun(track, bar, run) || 2 * workOf(track, bar) < track.length[bar])
            continue;
          const [x, length] = [(track.start[bar] - from) * scale, track.length[bar] * scale];
          for (let row = rowOfNode[session][node]; row >= 0; row = parents[row]) {
            const context = contexts.get(row);
            if (!context || (length < 1 && lastPixel.get(row) === Math.floor(x))) continue;
            lastPixel.set(row, Math.floor(x));
            context.globalAlpha = Math.min(FAINTEST + length, 1);
            context.fillStyle = keys[keyOfNode[node]].colour;
            context.fillRect(x, session * height, Math.max(length, 1), height - 1);
          }
        }
      }
    });
  }
}
