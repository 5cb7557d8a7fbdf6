// A column for each run, as tall as some time in it.

/** @import { Numbers } from "./types" */
/** @import { Store } from "./store.js" */
import { showRun } from "./actions.js";
import { element, freshContext, onWidth } from "./dom.js";
import { duration } from "./format.js";
import { themeColours } from "./theme.js";
import { isComparison, show } from "./viewport.js";

const HEIGHT_PX = 24;
const WIDEST_RUN_PX = 16;
// A slow first run would otherwise flatten the rest.
const TALLEST = 2;

/**
 * The time of a column of full height.
 * @param {Numbers} timesUs
 * @param {Numbers} isSelected
 */
export function fullHeightUs(timesUs, isSelected) {
  const every = Float64Array.from(timesUs);
  const selected = every.filter((_, run) => isSelected[run]).sort();
  const longestUs = every.reduce((a, b) => Math.max(a, b), 1);
  return Math.min(TALLEST * selected[Math.floor(selected.length * 0.95)] || longestUs, longestUs);
}

/**
 * @param {Store} store
 * @param {number} session
 * @param {Numbers} timesUs
 * @param {number} topUs
 */
export function runStrip(
  store,
  session,
  timesUs,
  topUs = fullHeightUs(timesUs, store.page.sessions[session].runs.isSelected),
) {
  const { runs } = store.page.sessions[session];
  const canvas = element("canvas");
  const strip = element("div", { class: "ov-runs", "data-top": String(topUs) }, canvas);
  let width = 0;

  const columns = () => Math.min(timesUs.length, Math.floor(width / 2));
  const columnPx = () => Math.min(width / columns(), WIDEST_RUN_PX);
  const firstOf = (/** @type {number} */ column) =>
    Math.ceil((column * timesUs.length) / columns());

  /** Where runs share a column, the slowest stands for it. */
  function runOf(/** @type {number} */ column) {
    let slowest = firstOf(column);
    for (let run = slowest; run < firstOf(column + 1); run++) {
      if (timesUs[run] > timesUs[slowest]) slowest = run;
    }
    return slowest;
  }

  function runAt(/** @type {MouseEvent} */ event) {
    const column = Math.floor((event.clientX - canvas.getBoundingClientRect().left) / columnPx());
    return runOf(Math.min(Math.max(column, 0), columns() - 1));
  }

  function draw() {
    if (!width) return;
    const context = freshContext(canvas, width, HEIGHT_PX);
    const [colours, current] = [themeColours(strip), store.state.runs[session]];
    for (let column = 0; column < columns(); column++) {
      const run = runOf(column);
      const isCurrent = firstOf(column) <= current && current < firstOf(column + 1);
      const height = Math.max(Math.min(timesUs[run] / topUs, 1) * HEIGHT_PX, 1);
      context.fillStyle = isCurrent ? colours.text : runs.phases[runs.phase[run]].colour;
      context.globalAlpha = isCurrent || runs.isSelected[run] ? 1 : 0.55;
      const barPx = columnPx() > 4 ? columnPx() - 2 : columnPx();
      context.fillRect(column * columnPx(), HEIGHT_PX - height, barPx, height);
      // A break says that a column is longer than it is drawn.
      if (timesUs[run] > topUs) context.clearRect(column * columnPx(), 4, barPx, 2);
    }
  }

  onWidth(strip, (newWidth) => {
    width = newWidth;
    requestAnimationFrame(draw);
  });
  strip.addEventListener("pointermove", (event) => {
    const run = runAt(event);
    strip.title = `run ${run}, ${runs.phases[runs.phase[run]].label}: ${duration(timesUs[run])}`;
  });
  strip.addEventListener("pointerdown", (down) => {
    const pressed = runAt(down);
    strip.setPointerCapture(down.pointerId);
    strip.onpointerup = (up) => {
      const [first, last] = [Math.min(pressed, runAt(up)), Math.max(pressed, runAt(up))];
      if (first === last || isComparison(store)) return showRun(store, session, pressed);
      show(store, [runs.start[first], runs.start[last] + runs.length[last]]);
      store.set({ measured: store.state.window });
    };
  });
  return { element: strip, draw };
}
