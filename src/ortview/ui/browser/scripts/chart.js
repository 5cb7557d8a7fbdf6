// A Plotly figure, linked to the selection. Plotly is unpacked when the first one is shown.

/** @import { Host, Item } from "./types" */
/** @import { Store } from "./store.js" */
import { filterByOp, selectNode, showRun } from "./actions.js";
import { inflate } from "./decode.js";
import { element, onWidth } from "./dom.js";
import { themeColours } from "./theme.js";

// Shared by all the viewers in a notebook, and apart from the notebook's own Plotly.
const shared = /** @type {{ ortviewPlotly?: any }} */ (globalThis);

/** @param {Host} host */
async function loadPlotly(host) {
  if (!shared.ortviewPlotly) {
    const source = new TextDecoder().decode(await inflate(await host.plotly()));
    // It takes itself for a CommonJS module, and so leaves any other loader alone.
    const wrapped = `(function (module, exports, define) { const own = window.Plotly; ${source}
      ; window.Plotly = own; globalThis.ortviewPlotly ??= module.exports })({ exports: {} }, {})`;
    const script = element("script", {}, wrapped);
    document.head.append(script);
    script.remove();
  }
  return shared.ortviewPlotly;
}

export class ChartView {
  #store;
  #item;
  #width = 0;
  #isLinked = false;
  #plot = element("div");
  element = element("div", { class: "ov-chart" }, this.#plot);

  /**
   * @param {Store} store
   * @param {Item} item
   */
  constructor(store, item) {
    this.#store = store;
    this.#item = item;
    this.element.style.height = `${item.figure?.layout.height}px`;
    onWidth(this.element, (width) => {
      this.#width = width;
      this.showSelection();
    });
  }

  filter() {}

  /** A copy of the figure, since Plotly changes what it is given, with the selection marked. */
  #markedFigure() {
    const figure = structuredClone(/** @type {NonNullable<Item["figure"]>} */ (this.#item.figure));
    const { selection, runs } = this.#store.state;
    const { text, muted, background } = themeColours(this.element);
    figure.layout.width = this.#width;
    figure.layout.font.color = muted;
    figure.layout.uirevision = "kept";
    figure.config.displayModeBar = false;
    if (this.#item.link === "run") {
      for (const trace of figure.data) {
        /** @type {number[]} */
        const shown = trace.customdata ?? [];
        trace.marker.line = { color: text, width: shown.map((run) => (run === runs[0] ? 2.5 : 0)) };
      }
    } else if (this.#item.link === "node" && selection) {
      for (const trace of figure.data.filter((one) => one.customdata && one.marker)) {
        /** @type {number[]} */
        const nodes = trace.customdata;
        trace.marker.line = {
          color: nodes.map((node) => (node === selection.node ? text : background)),
          width: nodes.map((node) => (node === selection.node ? 2.5 : 1)),
        };
      }
    }
    return figure;
  }

  /** @param {string} label */
  #filterByRow(label) {
    if (this.#store.page.sessions.some(({ nodes }) => nodes.op.includes(label)))
      filterByOp(this.#store, label);
  }

  async showSelection() {
    if (!this.#width) return;
    const plotly = await loadPlotly(this.#store.host);
    const plot = await plotly.react(this.#plot, this.#markedFigure());
    if (this.#isLinked) return;
    this.#isLinked = true;
    plot.on("plotly_click", (/** @type {any} */ { points: [point] }) => {
      if (this.#item.link === "run") showRun(this.#store, 0, point.customdata);
      else if (this.#item.link === "op") this.#filterByRow(point.yaxis.ticktext[point.y]);
      else if (this.#item.link === "node" && point.customdata >= 0)
        selectNode(this.#store, 0, point.customdata);
    });
  }
}
