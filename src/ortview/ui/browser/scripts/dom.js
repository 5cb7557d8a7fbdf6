// Elements and canvases. Text is only ever added as text.

export const FONT = 'system-ui, "DejaVu Sans", sans-serif';

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {Node | string} label
 * @param {string} title
 * @param {() => void} action
 */
export function button(label, title, action) {
  const made = element("button", { type: "button", title }, label);
  made.addEventListener("click", action);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  return element("i", { class: "ov-swatch", style: `background:${colour}` });
}

/**
 * Markup that `render/html.py` made and escaped.
 * @param {string} html
 */
export function fromPython(html) {
  const holder = element("div");
  holder.innerHTML = html;
  return holder;
}

/**
 * Clears a canvas, at the screen's resolution, for drawing in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  const scale = window.devicePixelRatio || 1;
  const [across, down] = [Math.round(width * scale), Math.round(height * scale)];
  if (canvas.width !== across || canvas.height !== down) {
    canvas.width = across;
    canvas.height = down;
    canvas.style.height = `${height}px`;
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `11px ${FONT}`;
  context.textBaseline = "middle";
  return context;
}

/**
 * A function that runs `action` once before the next frame, however often it is called.
 * @param {() => void} action
 */
export function onceAFrame(action) {
  let isWaiting = false;
  return () => {
    if (isWaiting) return;
    isWaiting = true;
    requestAnimationFrame(() => {
      isWaiting = false;
      action();
    });
  };
}

/**
 * Calls `action` with an element's width whenever that changes. A hidden one has none.
 * @param {Element} target
 * @param {(width: number) => void} action
 */
export function onWidth(target, action) {
  let last = 0;
  new ResizeObserver(([entry]) => {
    const width = Math.floor(entry.contentRect.width);
    if (width > 0 && width !== last) action((last = width));
  }).observe(target);
}

/**
 * A name that wraps after its slashes.
 * @param {string} name
 */
export function path(name) {
  return element("span", {}, ...name.split(/(?<=\/)/).flatMap((part) => [part, element("wbr")]));
}
