// The tabs under the timeline, and the tables and charts in them.

/** @import { Section } from "./types" */
/** @import { Store } from "./store.js" */
import { ChartView } from "./chart.js";
import { unpack } from "./decode.js";
import { button, element } from "./dom.js";
import { linkedProse } from "./prose.js";
import { TableView } from "./table.js";

/**
 * @param {Store} store
 * @param {string} role
 * @param {{ label: string, section: number }[]} choices
 * @param {(section: number) => boolean} isCurrent
 */
function chooser(store, role, choices, isCurrent) {
  const buttons = choices.map(({ label, section }) => {
    const made = button(label, "", () => store.set({ section, sort: null }));
    made.role = "tab";
    made.classList.toggle("ov-thin", store.page.sections[section].isThin);
    return made;
  });
  store.watch(["section"], () => {
    choices.forEach(({ section }, n) => (buttons[n].ariaSelected = String(isCurrent(section))));
  });
  return element("div", { class: role, role: "tablist" }, ...buttons);
}

/** @param {Store} store */
function tabBars(store) {
  const { sections } = store.page;
  const currentGroup = () => sections[store.state.section].group;
  const groups = [...new Set(sections.map((section) => section.group))];
  const tabs = groups.map((label) => ({
    label,
    section: sections.findIndex((section) => section.group === label),
  }));
  const lower = groups.flatMap((group) => {
    const members = sections.flatMap((one, section) =>
      one.group === group ? [{ label: one.title, section }] : [],
    );
    if (members.length < 2) return [];
    const bar = chooser(store, "ov-subtabs", members, (section) => section === store.state.section);
    store.watch(["section"], () => (bar.hidden = currentGroup() !== group));
    return [bar];
  });
  return {
    upper: chooser(store, "ov-tabs", tabs, (section) => sections[section].group === currentGroup()),
    lower,
  };
}

/**
 * The current section as it is for the runs on screen; or null, if that cannot be had.
 * @param {Store} store
 * @returns {Promise<Section | null>}
 */
async function ofRunsOnScreen(store) {
  const { page, host, state } = store;
  const key = state.runs.join(" ");
  if (!page.sectionsOfRuns[key] && host.ask) {
    page.sectionsOfRuns[key] = (
      await unpack(await host.ask({ want: "sections", runs: state.runs }))
    ).sections;
  }
  const { group, title } = page.sections[state.section];
  return (
    page.sectionsOfRuns[key]?.find((one) => one.group === group && one.title === title) ?? null
  );
}

/**
 * Which runs a page without a kernel has tables for, if it lacks some.
 * @param {Store} store
 */
function savedRuns({ host, page }) {
  const keys = Object.keys(page.sectionsOfRuns);
  if (host.ask || !keys.length) return "";
  if (page.sessions.length > 1) return " (saved only for the typical runs)";
  if (keys.length >= page.sessions[0].runs.start.length) return "";
  const runs = new Set(keys.map(Number));
  const stretches = [...runs]
    .filter((run) => !runs.has(run - 1))
    .sort((a, b) => a - b)
    .map((first) => {
      let last = first;
      while (runs.has(last + 1)) last++;
      return last > first ? `${first}–${last}` : first;
    });
  return ` (saved only for runs ${stretches.join(", ")})`;
}

/** @param {Store} store */
export function sectionPane(store) {
  const content = element("div", { class: "ov-content", role: "tabpanel" });
  const covers = element("span", { class: "ov-covers" });
  const follow = element("input", { type: "checkbox" });
  const followLabel = element("label", {}, follow, ` only the run on screen${savedRuns(store)}`);
  const canFollow = Boolean(store.host.ask) || Object.keys(store.page.sectionsOfRuns).length > 0;
  follow.addEventListener("change", () => store.set({ followsRun: follow.checked }));
  /** @type {(TableView | ChartView)[]} */
  let views = [];
  /** @type {Section | null} */
  let shown = null;
  let requests = 0;

  /** @param {Section} section */
  function draw(section) {
    views = [];
    const parts = section.items.map((item) => {
      if (item.html !== undefined) return linkedProse(store, item.html);
      views.push(item.table ? new TableView(store, item.table) : new ChartView(store, item));
      return views[views.length - 1].element;
    });
    content.replaceChildren(...parts);
    content.scrollTop = 0;
    // A table that is alone gets the whole pane. Otherwise the pane scrolls.
    content.classList.toggle("ov-one-table", views.length === 1 && views[0] instanceof TableView);
    for (const view of views) view.showSelection();
  }

  store.watch(["section", "followsRun", "runs"], async () => {
    const usual = store.page.sections[store.state.section];
    const isFollowing = store.state.followsRun && usual.followsRun;
    follow.checked = store.state.followsRun;
    followLabel.hidden = !usual.followsRun || !canFollow;
    const request = ++requests;
    const own = isFollowing ? await ofRunsOnScreen(store) : null;
    if (request !== requests) return;
    const section = own ?? usual;
    covers.textContent = `Covers ${section.covers}`;
    if (isFollowing && !own) {
      covers.textContent += ". This page has no tables for the run on screen";
    }
    if (section !== shown) draw((shown = section));
  });
  store.watch(["search"], () => views.forEach((view) => view.filter()));
  store.watch(["window", "runs", "colourBy", "lineUpUs", "fetches"], () =>
    views.forEach((view) => view instanceof TableView && view.drawBars()),
  );
  store.watch(["sort"], () => views.forEach((view) => view instanceof TableView && view.sort()));
  store.watch(["selection", "runs", "isDark"], () => views.forEach((view) => view.showSelection()));

  const { upper, lower } = tabBars(store);
  const options = element("div", { class: "ov-options" }, ...lower, covers, followLabel);
  return element("section", { class: "ov-sections" }, upper, options, content);
}
