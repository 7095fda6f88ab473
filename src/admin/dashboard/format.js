// Numbers, times and keys as text.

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

/**
 * With its unit: $1.25, 3.5 MB, 1,200 tokens.
 * @param {number} value
 * @param {string} unit
 * @param {(value: number) => string} [digits]
 */
export function amount(value, unit, digits = exact) {
  if (unit === 'dollars') {
    return value.toLocaleString('en', {style: 'currency', currency: 'USD', maximumFractionDigits: value < 1 ? 6 : 2});
  }
  if (unit !== 'bytes') return unit === 'tokens' ? `${digits(value)} tokens` : digits(value);
  const power = Math.min(5, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return `${brief(value / 1000 ** power)} ${['B', 'kB', 'MB', 'GB', 'TB', 'PB'][power]}`;
}

/** @param {string} time */
export function localTime(time) {
  return new Date(time).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'short'});
}

/** @param {string} text */
export function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/**
 * A counter's key with its values decoded: `user=Ada Byron · ip=192.0.2.1`. What would be invisible stays escaped.
 * @param {string} key
 */
export function shownKey(key) {
  const decode = (/** @type {string} */ part) => part.replace(/%2[05]/g, decodeURIComponent);
  return key.split(' ').map(decode).join(' · ').replace(/\p{Cf}/gu, encodeURIComponent);
}

/**
 * The reverse.
 * @param {string} shown
 */
export function keyOfShown(shown) {
  return shown.split(' · ').map((part) => part.replace(/ |%(?![\dA-F]{2})/g, encodeURIComponent)).join(' ');
}
