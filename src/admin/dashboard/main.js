// Polls the gateway and keeps the page up to date.

import {ApiError, call, hasToken, useToken} from './api.js';
import {Clients} from './clients.js';
import {Limits} from './limits.js';
import {byId, inputById, setText, span} from './page.js';
import {Traffic} from './traffic.js';

const pollMs = 1000;
// Listing bans may ask Redis, so it is done less often.
const pollsPerBanList = 5;

const traffic = new Traffic();
const clients = new Clients();
const limits = new Limits((name) => {
  clients.select(name);
  byId('clients').scrollIntoView();
  byId('limit').focus();
});

let paused = false;
let polling = false;
let polls = 0;

/** @param {string} text @param {'good' | 'bad' | 'caution' | ''} tone */
function showState(text, tone) {
  setText(byId('state'), text);
  byId('state').className = `pill ${tone}`;
}

/** @param {boolean} signedIn */
function showSignedIn(signedIn) {
  byId('sign-in').hidden = signedIn;
  byId('main').hidden = byId('actions').hidden = !signedIn;
  if (signedIn) return;
  showState('Locked', '');
  setText(byId('sign-in-error'), hasToken() ? 'The gateway did not accept that token.' : '');
  byId('token').focus();
}

/** @param {import('./api.js').Reload} reload */
function showReload({ok, time, errors, warnings}) {
  byId('reload-failure').hidden = ok;
  setText(byId('reload-errors'), errors.join('\n'));
  setText(byId('loaded'), `${ok ? 'loaded' : 'reload failed'} ${new Date(time).toLocaleString()}`);
  byId('warnings').hidden = warnings.length === 0;
  setText(byId('warning-count'), warnings.length === 1 ? '1 warning' : `${warnings.length} warnings`);
  setText(byId('warning-text'), warnings.join('\n'));
}

async function refresh() {
  const [status, rules] = await Promise.all([call('v1/status'), call('v1/limits')]);
  showSignedIn(true);
  if (paused) return;
  showState(status.ready ? 'Ready' : 'Not ready', status.ready ? 'good' : 'caution');
  byId('main').classList.remove('stale');
  setText(byId('uptime'), `up ${span(status.uptime)}`);
  showReload(status.last_reload);
  traffic.show(status);
  limits.show(rules.limits, status.uptime);
  clients.offer(rules.limits);
  await Promise.all([clients.refreshTop(), polls++ % pollsPerBanList === 0 && clients.refreshBans()]);
}

/** @param {unknown} error */
function showFailure(error) {
  if (error instanceof ApiError && error.status === 401) {
    showSignedIn(false);
  } else if (!(error instanceof ApiError && error.status === 404)) {
    showState('No answer', 'bad');
    byId('main').classList.add('stale');
  }
}

async function poll() {
  if (polling) return;
  polling = true;
  await refresh().catch(showFailure);
  polling = false;
}

byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  useToken(inputById('token').value.trim());
  inputById('token').value = '';
  poll();
});

byId('pause').addEventListener('click', () => {
  paused = !paused;
  setText(byId('pause'), paused ? 'Resume' : 'Pause');
  if (paused) showState('Paused', '');
});

byId('reload').addEventListener('click', async () => {
  // A 422 is no failure of the call: the status carries its errors.
  await call('v1/reload', 'POST').catch((error) => error.status === 422 || showFailure(error));
  await call('v1/status').then((status) => showReload(status.last_reload), showFailure);
});

setInterval(() => {
  if (!paused && byId('sign-in').hidden) poll();
}, pollMs);
poll();
