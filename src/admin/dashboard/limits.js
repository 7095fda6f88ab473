// A card for each limit: its rule in words, its decisions and its queue.

import {Chart} from './chart.js';
import {brief, byId, exact, inputById, latency, make, setText, showList} from './page.js';

/** @typedef {import('./api.js').Limit} Limit */

const mostCards = 24;
const fewestToFilter = 7;

/** One named number. */
class Figure {
  /** @param {string} name @param {string} series Its colour in the chart, or nothing. */
  constructor(name, series) {
    this.value = make('span', '', '–');
    this.note = make('small', '');
    this.element = make('div', '', make('dt', series && `key ${series}`, name), make('dd', '', this.value, this.note));
  }

  /** @param {string} value @param {string} [note] */
  show(value, note = '') {
    setText(this.value, value);
    setText(this.note, note && ` ${note}`);
  }
}

/** @param {Limit} limit */
function admitted(limit) {
  return limit.allowed + limit.delayed;
}

/** @param {Limit} limit */
function refused(limit) {
  return limit.mode === 'dry_run' ? limit.dry_run : limit.limited;
}

/**
 * A card is made anew when this changes.
 * @param {Limit} limit
 */
function shapeOf(limit) {
  return JSON.stringify([limit.name, limit.mode, limit.slots === undefined, limit.queue === undefined]);
}

class Card {
  /** @param {Limit} limit @param {(name: string) => void} inspect */
  constructor(limit, inspect) {
    const isDryRun = limit.mode === 'dry_run';
    const button = make('button', 'link', 'Clients');
    button.setAttribute('aria-label', `Clients of ${limit.name}`);
    button.addEventListener('click', () => inspect(limit.name));
    const badge = isDryRun ? [make('span', 'pill caution', 'dry run')] : [];

    this.sentence = make('p', 'sentence quiet');
    this.admitted = new Figure('Admitted', 'admitted');
    this.refused = new Figure(isDryRun ? 'Would refuse' : 'Refused', 'refused');
    this.slots = new Figure('Current limit', '');
    this.depth = new Figure('Waiting', '');
    this.wait = new Figure('Mean wait', '');
    const slotFigures = limit.queue ? [this.slots, this.depth, this.wait] : [this.slots];
    const slotRow = make('dl', 'figures', ...slotFigures.map(({element}) => element));
    slotRow.hidden = limit.slots === undefined;

    const plot = make('div', 'chart');
    this.chart = new Chart(plot, `requests a second for ${limit.name}`, ['admitted', 'refused'], brief);
    this.element = make('article', 'card', make('div', 'title', make('h3', '', limit.name), ...badge, button),
        this.sentence, slotRow, make('dl', 'figures', this.admitted.element, this.refused.element), plot);
    this.previous = limit;
    this.previousTime = NaN;
  }

  /** @param {Limit} limit @param {number} time */
  show(limit, time) {
    const seconds = time > this.previousTime ? time - this.previousTime : NaN;
    const rates = [admitted, refused].map((count) => Math.max(0, count(limit) - count(this.previous)) / seconds);
    setText(this.sentence, limit.description.replace(`${limit.name}: `, ''));
    this.admitted.show(`${brief(rates[0])}/s`, `${brief(admitted(limit))} in all`);
    this.refused.show(`${brief(rates[1])}/s`, `${brief(refused(limit))} in all`);
    if (seconds > 0) this.chart.add(time, rates);

    if (limit.slots !== undefined) this.slots.show(exact(limit.slots), 'at once');
    if (limit.queue && this.previous.queue) {
      const served = limit.queue.served - this.previous.queue.served;
      const waited = limit.queue.waited_seconds - this.previous.queue.waited_seconds;
      this.depth.show(exact(limit.queue.depth));
      this.wait.show(latency(served > 0 ? waited / served : NaN));
    }
    this.previous = limit;
    this.previousTime = time;
  }
}

export class Limits {
  /** @param {(name: string) => void} inspect */
  constructor(inspect) {
    this.inspect = inspect;
    /** @type {WeakMap<HTMLElement, Card>} */
    this.cards = new WeakMap();
    /** @type {Limit[]} */
    this.limits = [];
    this.time = 0;
    byId('filter').addEventListener('input', () => this.show(this.limits, this.time));
  }

  /** @param {Limit[]} limits @param {number} time */
  show(limits, time) {
    this.limits = limits;
    this.time = time;
    const filter = inputById('filter');
    filter.hidden = limits.length < fewestToFilter && filter.value === '';
    const matching = limits.filter(({name}) => name.toLowerCase().includes(filter.value.trim().toLowerCase()));
    const shown = matching.slice(0, mostCards);

    showList(byId('limits'), shown, shapeOf, (limit) => {
      const card = new Card(limit, this.inspect);
      this.cards.set(card.element, card);
      return card.element;
    }, (element, limit) => {
      const card = this.cards.get(element);
      if (card && card.previousTime !== time) card.show(limit, time);
    });
    const partial = shown.length < limits.length ? `Showing ${shown.length} of ${exact(limits.length)} limits.` : '';
    setText(byId('limits-note'), limits.length === 0 ? 'The rules have no limits: every request passes.' : partial);
  }
}
