// One search over every node: each word must be in its name, op, provider or module.
// A word such as op:Conv, is:CUDA or finding:cpu-fallback names a set of nodes exactly.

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
  const name = word.slice(word.indexOf(":") + 1);
  if (word.startsWith("op:")) {
    const ops = [...new Set(session.nodes.op)].filter((op) => wordsOf(op).join("-") === name);
    return (node) => ops.includes(session.nodes.op[node]);
  }
  if (word.startsWith("is:")) {
    const ways = Object.values(session.colourings);
    return (node) => ways.some(({ keys, keyOfNode }) => keys[keyOfNode[node]].find === word);
  }
  if (word.startsWith("finding:")) {
    const nodes = new Set(Object.hasOwn(session.findings, name) ? session.findings[name] : []);
    return (node) => nodes.has(node);
  }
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
