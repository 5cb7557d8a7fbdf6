// The filter of nodes. `views/filtering.py` has the rule, and writes the terms and the tags.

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
    const { name, terms } = session.nodes;
    texts = name.map((own, node) => `${own} ${terms[node]}`.toLowerCase());
    searchable.set(session, texts);
  }
  return texts;
}

/** @param {string} word */
export function namesNodes(word) {
  return /^(op|is|finding):/.test(word);
}

/**
 * @param {Session} session
 * @param {string} word
 * @returns {(node: number) => boolean}
 */
function testFor(session, word) {
  if (namesNodes(word)) return (node) => session.nodes.tags[node].includes(` ${word} `);
  const texts = prepareSearch(session);
  return (node) => texts[node].includes(word);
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
  const isFound = new Uint8Array(session.nodes.name.length).fill(1);
  for (const word of words) {
    const matches = testFor(session, word);
    for (let node = 0; node < isFound.length; node++) {
      if (isFound[node] && !matches(node)) isFound[node] = 0;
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
