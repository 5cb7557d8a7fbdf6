// Light or dark, as the page around the viewer is.

/** @import { Store } from "./store.js" */

/**
 * Notebooks name their themes in different ways, but all give their text a colour.
 * @param {Element} host
 */
function isOnDark(host) {
  const [red, green, blue] = (getComputedStyle(host).color.match(/[\d.]+/g) ?? []).map(Number);
  return red + green + blue > 1.5 * 255;
}

/**
 * @param {Store} store
 * @param {HTMLElement} host
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export function followTheme(store, host, root, signal) {
  const update = () => {
    if (!host.isConnected) return;
    const isDark = isOnDark(host);
    root.classList.toggle("ov-dark", isDark);
    store.set({ isDark });
  };
  // A theme's styles can arrive well after the attribute that announces it.
  const changes = new MutationObserver(() =>
    [0, 300, 1500].forEach((ms) => setTimeout(update, ms)),
  );
  for (const target of [document.documentElement, document.body]) {
    changes.observe(target, { attributes: true });
  }
  const appearing = new IntersectionObserver(update);
  appearing.observe(root);
  signal.addEventListener("abort", () => [changes, appearing].forEach((one) => one.disconnect()));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update, { signal });
  update();
}

/**
 * The colours that a canvas needs, from the styles.
 * @param {Element} inside
 */
export function themeColours(inside) {
  const style = getComputedStyle(inside);
  const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  return {
    text: read("text"),
    muted: read("muted"),
    faded: read("faded"),
    accent: read("accent"),
    cursor: read("cursor"),
    background: read("background"),
    panel: read("panel"),
    onColour: read("on-colour"),
    levels: [0, 1, 2, 3].map((level) => read(`level-${level}`)),
  };
}
