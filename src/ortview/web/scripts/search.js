// One search over every node: each word must be in its name, op, provider or module.

/** @import { Selection, Session } from "./types" */
/** @import { Store } from "./store.js" */

/** @type {WeakMap<Session, string[]>} */
const searchable = new WeakMap();
/** @type {WeakMap<Session, { text: string, isFound: Uint8Array }>} */
const lastResult = new WeakMap();

/** @param {string} text */
export function wordsOf(text) {
  return text.toLowerCase().split(/\s+/).filter(Boolean);
}

/** @param {Session} session */
export function prepareSearch(session) {
  let texts = searchable.get(session);
  if (!texts) {
    const { name, op, provider, module, standsFor } = session.nodes;
    texts = name.map((own, n) =>
      [own, op[n], provider[n], module[n], standsFor[n]].join(" ").toLowerCase(),
    );
    searchable.set(session, texts);
  }
  return texts;
}

/**
 * For each node, whether it matches; or null with no search.
 * @param {Session} session
 * @param {string} text
 */
export function foundNodes(session, text) {
  const words = wordsOf(text);
  if (!words.length) return null;
  const last = lastResult.get(session);
  if (last?.text === text) return last.isFound;
  const texts = prepareSearch(session);
  const isFound = new Uint8Array(texts.length).fill(1);
  for (const word of words) {
    for (let node = 0; node < texts.length; node++) {
      if (isFound[node] && !texts[node].includes(word)) isFound[node] = 0;
    }
  }
  lastResult.set(session, { text, isFound });
  return isFound;
}

/**
 * The matches in every session, in the order in which they ran.
 * @param {Store} store
 */
export function searchResults(store) {
  /** @type {Selection[]} */
  const results = [];
  store.page.sessions.forEach((own, session) => {
    foundNodes(own, store.state.search)?.forEach((isFound, node) => {
      if (isFound) results.push({ session, node });
    });
  });
  return results;
}
