// The viewer's state. Everything on the page is drawn from it, and changes it only through `set`.

/** @import { Host, Page, State } from "./types" */

export class Store {
  /** @type {{ keys: (keyof State)[], listener: () => void }[]} */
  #listeners = [];
  /** @type {Store | null} In an application, that of the open session. */
  child = null;
  /** @type {(() => void) | null} In an application's session: what leads back. */
  leave = null;

  /**
   * @param {Page} page
   * @param {Host} host
   */
  constructor(page, host) {
    this.page = page;
    this.host = host;
    /** @type {State} */
    this.state = {
      runs: page.sessions.map((session) => session.runs.typical),
      window: [0, 1],
      selection: null,
      place: null,
      measured: null,
      colourBy: page.colourBy,
      search: "",
      section: Math.max(
        page.sections.findIndex((section) => section.group === page.firstTab),
        0,
      ),
      followsRun: false,
      isDark: false,
      fetches: 0,
      opened: null,
      childView: "",
      sort: null,
      lineUpUs: 0,
    };
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    const before = this.state;
    this.state = { ...before, ...changes };
    for (const { keys, listener } of this.#listeners) {
      if (keys.some((key) => this.state[key] !== before[key])) listener();
    }
  }

  /**
   * Calls `listener` now, and whenever one of these parts of the state changes.
   * @param {(keyof State)[]} keys
   * @param {() => void} listener
   */
  watch(keys, listener) {
    this.#listeners.push({ keys, listener });
    listener();
  }
}
