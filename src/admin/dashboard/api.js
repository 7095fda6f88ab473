// The admin API, and the token that it may want.

/**
 * @typedef {{ok: boolean, time: string, errors: string[], warnings: string[]}} Reload
 * @typedef {{bounds: number[], counts: number[]}} Histogram
 * @typedef {{allowed: number, limited: number, delayed: number, unavailable: number}} Requests
 * @typedef {{depth: number, served: number, waited_seconds: number}} Queue
 * @typedef {{key: string, count: number}} KeyCount
 * @typedef {{limit: string, key: string, banned_for: number}} Ban
 * @typedef {{limit: number, remaining: number, reset: number, key: string, banned_for?: number}} Reading
 */

/**
 * @typedef {object} Status
 * @property {boolean} ready
 * @property {number} uptime
 * @property {Requests} requests
 * @property {Histogram} upstream_latency
 * @property {Reload} last_reload
 */

/**
 * @typedef {object} Limit
 * @property {string} name
 * @property {string} description
 * @property {string[]} per
 * @property {boolean} by_plan
 * @property {string} mode
 * @property {number} allowed
 * @property {number} limited
 * @property {number} delayed
 * @property {number} dry_run
 * @property {number} [slots]
 * @property {Queue} [queue]
 */

const tokenItem = 'headgate-token';
const patienceMs = 10000;

export class ApiError extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * Keeps the token for this tab alone.
 * @param {string} token
 */
export function useToken(token) {
  sessionStorage.setItem(tokenItem, token);
}

export function hasToken() {
  return sessionStorage.getItem(tokenItem) !== null;
}

/**
 * A header carries bytes, and the gateway compares UTF-8.
 * @param {string} text
 */
function asBytes(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

/** @param {string} path @param {string} [method] @returns {Promise<any>} */
export async function call(path, method = 'GET') {
  const token = sessionStorage.getItem(tokenItem);
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), patienceMs);
  try {
    const headers = new Headers(token === null ? {} : {Authorization: `Bearer ${asBytes(token)}`});
    const reply = await fetch(path, {method, headers, signal: abort.signal});
    const body = await reply.json();
    if (!reply.ok) throw new ApiError(reply.status, body.detail || reply.statusText);
    return body;
  } finally {
    clearTimeout(timer);
  }
}

/** @param {string} limit @param {string} route */
export function limitPath(limit, route) {
  return `v1/limits/${encodeURIComponent(limit)}/${route}`;
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof ApiError ? error.message : 'The gateway did not answer.';
}
