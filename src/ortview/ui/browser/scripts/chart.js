// A chart. It is a picture with links, until the user asks to zoom: unpacking Plotly is slow.
/** @import { Host, Item } from "./types" */
/** @import { Store } from "./store.js" */
import { inflate } from "./decode.js";
import { button, element, onWidth } from "./dom.js";
import { linkedProse } from "./prose.js";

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
  element = element("div", { class: "ov-chart" });

  /**
   * @param {Store} store
   * @param {Item} item
   */
  constructor(store, { figure, still }) {
    this.#store = store;
    const zoom = button("Zoom", "Open this chart in Plotly", async () => {
      zoom.textContent = "Loading…";
      const [plotly, plot] = [await loadPlotly(store.host), element("div")];
      this.element.replaceChildren(plot);
      onWidth(this.element, (width) => {
        // Plotly changes what it is given.
        const own = structuredClone(/** @type {NonNullable<Item["figure"]>} */ (figure));
        plotly.react(plot, { ...own, layout: { ...own.layout, width } });
      });
    });
    this.element.append(linkedProse(store, still ?? ""), zoom);
  }

  filter() {}

  showSelection() {
    const { selection, runs } = this.#store.state;
    for (const mark of this.element.querySelectorAll("circle")) {
      const { node, run } = mark.dataset;
      mark.classList.toggle("ov-marked", node === `${selection?.node}` || run === `${runs[0]}`);
    }
  }
}
