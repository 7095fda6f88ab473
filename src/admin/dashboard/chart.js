// Charts: lines for traffic, and bars for usage.

import {span} from './format.js';
import {make, setText} from './page.js';

const shortestSeconds = 30;
const size = 1000;

/** @param {string} tag @param {string} className */
function makeShape(tag, className) {
  const shape = document.createElementNS('http://www.w3.org/2000/svg', tag);
  shape.setAttribute('class', className);
  return shape;
}

/**
 * A round number, with a round half, that is at least `value`.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) || 10);
}

/**
 * A chart's frame, with its two scales.
 * @param {HTMLElement} element
 * @param {string} title
 * @param {Element} drawing
 */
function makeFrame(element, title, drawing) {
  const scale = [make('span', ''), make('span', ''), make('span', '', '0')];
  const times = [make('span', ''), make('span', '', 'now')];
  element.setAttribute('role', 'img');
  element.setAttribute('aria-label', `Chart of ${title}`);
  element.append(make('div', 'scale', ...scale), drawing, make('div', 'times', ...times));
  return {scale, times};
}

export class LineChart {
  /**
   * @param {HTMLElement} element
   * @param {string} title
   * @param {string[]} series A class of the style sheet for each.
   * @param {(value: number) => string} format
   * @param {number} lowestTop
   */
  constructor(element, title, series, format, lowestTop = 2) {
    this.format = format;
    this.lowestTop = lowestTop;
    this.shapes = series.map((name) => ({
      area: makeShape('path', `area ${name}`),
      curve: makeShape('path', `curve ${name}`),
    }));
    const grid = makeShape('path', 'grid');
    grid.setAttribute('d', [0, size / 2, size].map((y) => `M0 ${y}H${size}`).join(''));
    const drawing = makeShape('svg', '');
    drawing.setAttribute('viewBox', `0 0 ${size} ${size}`);
    drawing.setAttribute('preserveAspectRatio', 'none');
    drawing.append(grid, ...this.shapes.map(({area}) => area), ...this.shapes.map(({curve}) => curve).reverse());
    this.frame = makeFrame(element, title, drawing);
    this.draw([]);
  }

  /** @param {{age: number, values: number[]}[]} points Oldest first, with a value for each series; NaN leaves a gap. */
  draw(points) {
    const seconds = Math.max(shortestSeconds, points.length > 0 ? points[0].age : 0);
    const top = roundUp(Math.max(this.lowestTop, ...points.flatMap(({values}) => values.filter(Number.isFinite))));
    setText(this.frame.scale[0], this.format(top));
    setText(this.frame.scale[1], this.format(top / 2));
    setText(this.frame.times[0], `${span(seconds < 120 ? seconds : Math.round(seconds / 60) * 60)} ago`);

    this.shapes.forEach(({area, curve}, series) => {
      /** @type {number[][][]} */
      const runs = [[]];
      for (const {age, values} of points) {
        const point = [size - age / seconds * size, size - values[series] / top * size].map(Math.round);
        if (Number.isFinite(values[series])) runs[runs.length - 1].push(point);
        else runs.push([]);
      }
      // A series of zeros would only cover the others.
      const drawn = runs.filter((run) => series === 0 ? run.length > 0 : run.some(([, y]) => y < size));
      curve.setAttribute('d', drawn.map((run) => `M${run.join('L')}h1`).join(''));
      area.setAttribute('d', drawn.map((run) => `M${run[0][0]},${size}L${run.join('L')}V${size}Z`).join(''));
    });
  }
}

export class BarChart {
  /** @param {HTMLElement} element @param {string} title */
  constructor(element, title) {
    this.bars = make('div', 'bars');
    this.frame = makeFrame(element, title, this.bars);
  }

  /** @param {{label: string, value: number, tip: string}[]} bars @param {(value: number) => string} format */
  draw(bars, format) {
    const top = roundUp(Math.max(...bars.map(({value}) => value)) || 2);
    setText(this.frame.scale[0], format(top));
    setText(this.frame.scale[1], format(top / 2));
    setText(this.frame.times[0], bars[0].label);
    setText(this.frame.times[1], bars[bars.length - 1].label);
    while (this.bars.children.length > bars.length) this.bars.lastElementChild?.remove();
    bars.forEach(({value, tip}, i) => {
      const bar = /** @type {HTMLElement} */ (this.bars.children[i] || this.bars.appendChild(make('span', '')));
      bar.title = tip;
      bar.style.setProperty('--share', `${value > 0 ? Math.max(2, 100 * value / top) : 0}%`);
    });
  }
}
