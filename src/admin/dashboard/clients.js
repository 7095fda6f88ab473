// One limit's top lists, the form that looks up, resets and bans a key, and the bans in force.

import {call, explain, limitPath} from './api.js';
import {byId, exact, inputById, make, setText, showList, span} from './page.js';

/**
 * @typedef {import('./api.js').Ban} Ban
 * @typedef {import('./api.js').KeyCount} KeyCount
 * @typedef {import('./api.js').Limit} Limit
 * @typedef {import('./api.js').Reading} Reading
 */

const mostKeys = 8;
const mostBans = 50;

/** @param {Limit} limit */
function parametersOf({per, by_plan: byPlan}) {
  return byPlan && !per.includes('plan') ? [...per, 'plan'] : per;
}

/** @param {Reading} reading */
function describe(reading) {
  if (reading.banned_for) return `${reading.key} is banned for ${span(reading.banned_for)}.`;
  const reset = reading.reset > 0 ? `; more comes free in ${span(reading.reset)}` : '';
  return `${reading.key} has ${exact(reading.remaining)} of ${exact(reading.limit)} left${reset}.`;
}

export class Clients {
  constructor() {
    /** @type {Limit[]} */
    this.limits = [];
    /**
     * The key picked from a list, until something is typed.
     * @type {string | null}
     */
    this.picked = null;
    this.choice = inputById('limit');
    this.choice.addEventListener('change', () => this.select(this.choice.value));
    byId('key-fields').addEventListener('input', ({target}) => {
      if (this.keyFields().some((field) => field === target)) this.pick(null);
    });
    byId('key-form').addEventListener('submit', (event) => {
      event.preventDefault();
      this.act(document.activeElement === byId('ban-length') ? 'PUT' : 'GET');
    });
    byId('reset').addEventListener('click', () => this.act('DELETE'));
    byId('ban').addEventListener('click', () => this.act('PUT'));
  }

  /** @param {Limit[]} limits */
  offer(limits) {
    const chosen = this.choice.value;
    this.limits = limits;
    byId('clients').hidden = limits.length === 0;
    showList(this.choice, limits, ({name}) => name, ({name}) => new Option(name, name));
    if (limits.some(({name}) => name === chosen)) this.choice.value = chosen;
    else this.pick(null);
    this.showFields();
  }

  /** @param {string} name */
  select(name) {
    this.choice.value = name;
    this.showFields();
    this.pick(null);
    setText(byId('key-result'), '');
    this.refreshTop().catch(() => {});
  }

  chosenLimit() {
    return this.limits.find(({name}) => name === this.choice.value);
  }

  showFields() {
    const limit = this.chosenLimit();
    showList(byId('key-fields'), limit ? parametersOf(limit) : [], (attribute) => attribute, (attribute) => {
      const input = Object.assign(document.createElement('input'), {name: attribute, autocomplete: 'off'});
      input.setAttribute('autocapitalize', 'off');
      input.spellcheck = false;
      return make('label', '', attribute, input);
    });
  }

  fields() {
    return Array.from(byId('key-fields').querySelectorAll('input'));
  }

  // A plan only picks the quota, unless the limit is kept per plan.
  keyFields() {
    const limit = this.chosenLimit();
    return this.fields().filter(({name}) => limit && limit.per.includes(name));
  }

  /** @param {string | null} key */
  pick(key) {
    this.picked = key;
    // A key reads `user=ada ip=192.0.2.1`, with its values percent-encoded; the address may stand in for one.
    const values = new URLSearchParams((key || '').replace(/[&+]/g, encodeURIComponent).replace(/ /g, '&'));
    for (const field of this.keyFields()) {
      field.placeholder = key || '';
      if (key !== null) field.value = values.get(field.name) || '';
    }
  }

  /** @param {'GET' | 'DELETE' | 'PUT'} method */
  async act(method) {
    const typed = this.fields().filter(({value}) => value.trim() !== '').map(({name, value}) => [name, value.trim()]);
    const query = new URLSearchParams(typed);
    if (this.picked !== null) query.set('key', this.picked);
    if (method === 'PUT') query.set('ban', inputById('ban-length').value.trim());
    const result = byId('key-result');
    try {
      const reading = await call(limitPath(this.choice.value, `key?${query}`), method);
      result.className = '';
      setText(result, (method === 'DELETE' ? 'Reset. ' : '') + describe(reading));
    } catch (error) {
      result.className = 'bad';
      setText(result, explain(error));
    }
    if (method !== 'GET') await this.refreshBans();
  }

  async refreshTop() {
    const limit = this.choice.value;
    if (limit === '') return;
    const top = await call(limitPath(limit, 'top'));
    if (limit !== this.choice.value) return;
    this.showRanking(byId('busiest'), top.busiest);
    this.showRanking(byId('most-refused'), top.most_refused);
  }

  /** @param {HTMLElement} list @param {KeyCount[]} counts */
  showRanking(list, counts) {
    showList(list, counts.slice(0, mostKeys), ({key}) => key, ({key}) => {
      const button = make('button', '', make('span', 'client', key), make('span', 'count'));
      button.addEventListener('click', () => {
        this.pick(key);
        this.act('GET');
        byId('key-form').scrollIntoView({block: 'nearest'});
      });
      return make('li', '', button);
    }, (row, {count}) => {
      row.style.setProperty('--share', `${100 * count / counts[0].count}%`);
      setText(row.getElementsByClassName('count')[0], exact(count));
    });
  }

  async refreshBans() {
    try {
      const {bans, total} = await call(`v1/bans?max=${mostBans}`);
      const shown = total > bans.length ? `; the ${bans.length} that end last are shown` : '';
      setText(byId('ban-count'), `${total === 0 ? 'none' : exact(total)} in force${shown}`);
      this.showBans(bans);
    } catch (error) {
      setText(byId('ban-count'), explain(error));
    }
  }

  /** @param {Ban[]} bans */
  showBans(bans) {
    byId('ban-table').hidden = bans.length === 0;
    showList(byId('bans'), bans, ({limit, key}) => JSON.stringify([limit, key]), ({limit, key}) => {
      const lift = make('button', 'link', 'Lift');
      lift.setAttribute('aria-label', `Lift the ban on ${key} and reset its counter`);
      lift.addEventListener('click', () => {
        this.select(limit);
        this.pick(key);
        this.act('DELETE');
      });
      const cells = [make('td', 'client', key), make('td', '', limit), make('td', ''), make('td', '', lift)];
      return make('tr', '', ...cells);
    }, (row, ban) => setText(row.children[2], span(ban.banned_for)));
  }
}
