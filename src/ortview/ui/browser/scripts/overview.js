// A strip of the whole run, or the whole session, that shows where the window is and moves it.

/** @import { Store } from "./store.js" */
import { element, freshContext, onWidth, onceAFrame } from "./dom.js";
import { paintTrack } from "./paint.js";
import { lookOf } from "./rows.js";
import { themeColours } from "./theme.js";
import { gutterPx } from "./timeline.js";
import { showsWork } from "./tracks.js";
import { bounds, isOnSession, onlyRun, shiftOf, show, wholeRun } from "./viewport.js";

const HEIGHT_PX = 18;

/** @param {Store} store */
export function overviewStrip(store) {
  const canvas = element("canvas");
  const marker = element("div", { class: "ov-marker" });
  const title = "The box marks the visible span. Click to move it, or drag to choose another";
  const strip = element("div", { class: "ov-overview", title }, canvas, marker);
  let width = 0;
  let drawn = "";

  const extent = () => (isOnSession(store) ? bounds(store) : wholeRun(store));

  function paint() {
    const context = freshContext(canvas, width, HEIGHT_PX);
    const colours = themeColours(strip);
    const [left, [from, to]] = [gutterPx(store, width), extent()];
    context.fillStyle = colours.muted;
    context.fillText(
      isOnSession(store) || store.page.pages ? "all runs" : "whole run",
      0,
      HEIGHT_PX / 2,
    );
    context.fillStyle = colours.panel;
    context.fillRect(left, 3, width - left, HEIGHT_PX - 6);
    const height = (HEIGHT_PX - 6) / store.page.sessions.length;
    store.page.sessions.forEach(({ detail }, session) => {
      const [fromUs, toUs] = [from - shiftOf(store, session), to - shiftOf(store, session)];

      const top = 3 + session * height;
      const frame = {
        context,
        left,
        width: width - left,
        top,
        height,
        fromUs,
        toUs,
        onlyRun: onlyRun(store, session),
      };
      for (const track of detail.tracks.filter(showsWork)) {
        const { colour, standsOut } = lookOf(store, session, track, colours);
        paintTrack(frame, track, { colour, standsOut });
      }
    });
  }

  const update = onceAFrame(() => {
    if (!width) return;
    const { colourBy, search, isDark, fetches, runs, window, lineUpUs } = store.state;
    const [from, to] = extent();
    const wanted = JSON.stringify([
      width,
      from,
      to,
      colourBy,
      search,
      isDark,
      fetches,
      runs,
      lineUpUs,
    ]);
    if (wanted !== drawn) paint();
    drawn = wanted;
    const left = gutterPx(store, width);
    const [start, end] = window.map((timeUs) =>
      Math.min(Math.max((timeUs - from) / (to - from), 0), 1),
    );
    marker.style.left = `${left + start * (width - left)}px`;
    marker.style.width = `${(end - start) * (width - left)}px`;
  });
  store.watch(["window", "runs", "colourBy", "search", "isDark", "fetches"], update);
  onWidth(strip, (newWidth) => {
    width = newWidth;
    update();
  });

  strip.addEventListener("pointerdown", (down) => {
    const [[from, to], left] = [extent(), gutterPx(store, width)];
    const timeAt = (/** @type {MouseEvent} */ event) => {
      const share = (event.clientX - strip.getBoundingClientRect().left - left) / (width - left);
      return from + Math.min(Math.max(share, 0), 1) * (to - from);
    };
    const half = (store.state.window[1] - store.state.window[0]) / 2;
    show(store, [timeAt(down) - half, timeAt(down) + half]);
    strip.setPointerCapture(down.pointerId);
    strip.onpointermove = (move) => {
      const ends = [timeAt(down), timeAt(move)];
      if (Math.abs(move.clientX - down.clientX) > 4)
        show(store, [Math.min(...ends), Math.max(...ends)]);
    };
  });
  strip.addEventListener("lostpointercapture", () => (strip.onpointermove = null));
  return strip;
}
