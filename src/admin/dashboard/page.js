// Elements and numbers as text. All that comes from the gateway goes into the page as text, never as markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {...(Node|string)} children */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves equal text alone, so that a selection lasts and a screen reader does not repeat it.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Makes `parent` hold one child for each item, in order. An item keeps its child, and so the keyboard's focus.
 * @template Item
 * @param {HTMLElement} parent
 * @param {Item[]} items
 * @param {(item: Item) => string} identify
 * @param {(item: Item) => HTMLElement} create
 * @param {(child: HTMLElement, item: Item) => void} [update]
 */
export function showList(parent, items, identify, create, update = () => {}) {
  const focused = document.activeElement;
  const existing = new Map(Array.from(parent.children, (child) => [child.getAttribute('data-id'), child]));
  items.forEach((item, position) => {
    const child = /** @type {HTMLElement} */ (existing.get(identify(item)) || create(item));
    child.setAttribute('data-id', identify(item));
    if (parent.children[position] !== child) parent.insertBefore(child, parent.children[position] || null);
    update(child, item);
  });
  Array.from(parent.children).slice(items.length).forEach((child) => child.remove());
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({preventScroll: true});
}

/** @param {number} value */
export function exact(value) {
  return value.toLocaleString('en');
}

/**
 * Three digits at most: 0.5, 12, 1.25K.
 * @param {number} value
 */
export function brief(value) {
  if (Number.isNaN(value)) return '–';
  if (value >= 1000) return value.toLocaleString('en', {notation: 'compact', maximumSignificantDigits: 3});
  return value.toLocaleString('en', {maximumFractionDigits: value < 10 ? 1 : 0});
}

/** @param {number} seconds */
export function latency(seconds) {
  if (Number.isNaN(seconds)) return '–';
  if (seconds >= 1) return `${brief(seconds)} s`;
  return seconds > 0 && seconds < 0.001 ? `${brief(seconds * 1e6)} µs` : `${brief(seconds * 1000)} ms`;
}

/**
 * The two largest units: 1h 30m.
 * @param {number} seconds
 */
export function span(seconds) {
  const whole = Math.round(seconds);
  const parts = [whole / 86400, whole / 3600 % 24, whole / 60 % 60, whole % 60].map(Math.floor);
  const first = parts.findIndex((part) => part > 0);
  const shown = parts.map((part, i) => part > 0 && i <= first + 1 ? `${part}${'dhms'[i]}` : '');
  return shown.filter(Boolean).join(' ') || '0s';
}
