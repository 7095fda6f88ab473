// A provider on loopback that speaks the three APIs, and keeps its own bill.
import {once} from 'node:events';
import {createServer} from 'node:http';
import {gunzipSync, gzipSync} from 'node:zlib';

import {wireFormats} from './wire_formats.mjs';

/** In thousandths of a dollar for a million tokens, so that the bill needs no fractions. */
const prices = {
  small: {input: 150, cached: 75, written: 150, output: 600},
  large: {input: 3000, cached: 300, written: 3750, output: 15_000},
};

/** The same prices, for the rules. */
export const priceRules = `
llm:
  prices:
    small: {input: 0.15, cached_input: 0.075, output: 0.60}
    large: {input: 3, cached_input: 0.30, cache_write: 3.75, output: 15}
`;

/**
 * What a call is to use, and what is to go wrong. The client sends it as JSON in `X-Script`.
 * @typedef {object} Script
 * @property {number} [input] Apart from the cached and written ones.
 * @property {number} [cached]
 * @property {number} [written]
 * @property {number} [output] Apart from the reasoning.
 * @property {number} [reasoning]
 * @property {number} [status] Fails with this.
 * @property {boolean} [gzip] Compresses the reply, whatever was asked for.
 * @property {boolean} [sized] Sends a stream with a Content-Length.
 * @property {number} [holdAt] Waits for `release` after this many events; 0 is before the head.
 * @property {number} [cutAt] Drops the connection after this many events.
 * @property {number} [errorAt] Ends with an error event after this many.
 * @property {'first' | 'last' | 'both'} [inputIn] Which of Anthropic's events name the input.
 */

/** @param {Script} script */
export const scripted = (script) => ({'X-Script': JSON.stringify(script)});

export class Provider {
  /** Every request, as `{headers, body, used}`. */
  calls = [];
  /** For the calls that it completed; `dollars` is in millionths. */
  bill = {tokens: 0, dollars: 0};
  #held = [];

  /** @param {import('node:test').TestContext} t */
  static async start(t) {
    const provider = new Provider();
    const server = createServer((request, reply) => provider.#serve(request, reply)).listen(0, '127.0.0.1', 1024);
    server.keepAliveTimeout = 0;
    t.after(() => server.close().closeAllConnections());
    await once(server, 'listening');
    provider.url = `http://127.0.0.1:${server.address().port}`;
    return provider;
  }

  get held() {
    return this.#held.length;
  }

  release() {
    for (const resume of this.#held.splice(0)) resume();
  }

  #hold() {
    return new Promise((resume) => this.#held.push(resume));
  }

  #charge(model, {input, cached, written, output, reasoning}) {
    const price = prices[model] ?? prices.small;
    this.bill.tokens += input + cached + written + output + reasoning;
    const ofInput = input * price.input + cached * price.cached + written * price.written;
    this.bill.dollars += Math.ceil((ofInput + (output + reasoning) * price.output) / 1000);
  }

  async #serve(request, reply) {
    const sent = Buffer.concat(await request.toArray());
    const body = JSON.parse(String(request.headers['content-encoding'] ? gunzipSync(sent) : sent) || '{}');
    /** @type {Script} */
    const script = JSON.parse(request.headers['x-script'] ?? '{}');
    const used = {input: 10, cached: 0, written: 0, output: 5, reasoning: 0, ...script};
    this.calls.push({headers: request.headers, body, used});
    if (script.holdAt === 0) await this.#hold();
    const format = wireFormats.find(({path}) => path.test(request.url));
    if (script.status || !format) {
      return reply.writeHead(script.status ?? 200, {'Content-Type': 'application/json'}).end('{"data": []}');
    }

    const isStream = body.stream || request.url.includes(':stream');
    const pieces = isStream ? format.events(used, body, request.url) : [JSON.stringify(format.whole(used, body))];
    if (script.errorAt) pieces.splice(script.errorAt, Infinity, format.error);
    if (!script.errorAt && !script.cutAt) this.#charge(body.model ?? request.url.match(/(\w+):/)[1], used);
    reply.setHeader('Content-Type', isStream && pieces[0][0] !== '[' ? 'text/event-stream' : 'application/json');
    if (script.gzip) return reply.setHeader('Content-Encoding', 'gzip').end(gzipSync(pieces.join('')));
    if (script.sized || !isStream) return reply.end(pieces.join(''));
    for (const [index, piece] of pieces.entries()) {
      await new Promise((written) => reply.write(piece, written));
      if (index + 1 === script.cutAt) return reply.destroy();
      if (index + 1 === script.holdAt) await this.#hold();
    }
    reply.end();
  }
}
