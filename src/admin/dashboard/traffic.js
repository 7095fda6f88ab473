// The whole gateway's requests and latency.

import {Chart} from './chart.js';
import {brief, byId, latency, setText} from './page.js';

/** @typedef {import('./api.js').Status} Status */

/**
 * Interpolates inside the bucket, as Prometheus does. NaN when there are no counts.
 * @param {number[]} bounds
 * @param {number[]} counts
 * @param {number} share
 */
function quantile(bounds, counts, share) {
  let rank = share * counts.reduce((sum, count) => sum + count, 0);
  if (rank <= 0) return NaN;
  for (let i = 0; i < bounds.length; i++) {
    const lower = i > 0 ? bounds[i - 1] : 0;
    if (rank <= counts[i]) return lower + (bounds[i] - lower) * rank / counts[i];
    rank -= counts[i];
  }
  return bounds[bounds.length - 1];
}

export class Traffic {
  constructor() {
    this.rates = new Chart(byId('traffic-chart'), 'requests admitted and refused', ['admitted', 'refused'], brief);
    this.latencies = new Chart(byId('latency-chart'), 'upstream latency', ['median', 'slowest'], latency, 0.001);
    /** @type {Status | null} */
    this.previous = null;
  }

  /** @param {Status} status */
  show(status) {
    const previous = this.previous;
    this.previous = status;
    if (!previous || status.uptime <= previous.uptime) return;

    /** @param {keyof Status['requests']} result */
    const rate = (result) => (status.requests[result] - previous.requests[result]) / (status.uptime - previous.uptime);
    const rates = [rate('allowed') + rate('delayed'), rate('limited') + rate('unavailable')];
    setText(byId('admitted-rate'), brief(rates[0]));
    setText(byId('refused-rate'), brief(rates[1]));
    this.rates.add(status.uptime, rates);

    const {bounds, counts} = status.upstream_latency;
    const recent = counts.map((count, i) => Math.max(0, count - previous.upstream_latency.counts[i]));
    const quantiles = [quantile(bounds, recent, 0.5), quantile(bounds, recent, 0.99)];
    setText(byId('latency-median'), latency(quantiles[0]));
    setText(byId('latency-p99'), latency(quantiles[1]));
    this.latencies.add(status.uptime, quantiles);
  }
}
