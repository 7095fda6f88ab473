// A line chart of the last few minutes.

import {make, setText, span} from './page.js';

const shortestSeconds = 30;
const longestSeconds = 300;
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

export class Chart {
  /**
   * @param {HTMLElement} element
   * @param {string} title
   * @param {string[]} series A class of the style sheet for each.
   * @param {(value: number) => string} format
   * @param {number} lowestTop
   */
  constructor(element, title, series, format, lowestTop = 2) {
    /** @type {{time: number, values: number[]}[]} */
    this.points = [];
    this.format = format;
    this.lowestTop = lowestTop;
    this.scale = [make('span', ''), make('span', ''), make('span', '', '0')];
    this.start = make('span', '');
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
    element.setAttribute('role', 'img');
    element.setAttribute('aria-label', `Chart of ${title}`);
    const times = make('div', 'times', this.start, make('span', '', 'now'));
    element.append(make('div', 'scale', ...this.scale), drawing, times);
    this.draw(0);
  }

  /** @param {number} time In seconds. @param {number[]} values One for each series; NaN leaves a gap. */
  add(time, values) {
    this.points = this.points.filter((point) => point.time < time && point.time >= time - longestSeconds);
    this.points.push({time, values});
    this.draw(time);
  }

  /** @param {number} now */
  draw(now) {
    const seconds = Math.max(shortestSeconds, this.points.length > 0 ? now - this.points[0].time : 0);
    const top = roundUp(Math.max(this.lowestTop, ...this.points.flatMap(({values}) => values.filter(Number.isFinite))));
    setText(this.scale[0], this.format(top));
    setText(this.scale[1], this.format(top / 2));
    setText(this.start, `${span(seconds)} ago`);

    this.shapes.forEach(({area, curve}, series) => {
      /** @type {number[][][]} */
      const runs = [[]];
      for (const {time, values} of this.points) {
        const point = [size - (now - time) / seconds * size, size - values[series] / top * size].map(Math.round);
        if (Number.isFinite(values[series])) runs[runs.length - 1].push(point);
        else runs.push([]);
      }
      const drawn = runs.filter((run) => run.length > 0);
      curve.setAttribute('d', drawn.map((run) => `M${run.join('L')}h1`).join(''));
      area.setAttribute('d', drawn.map((run) => `M${run[0][0]},${size}L${run.join('L')}V${size}Z`).join(''));
    });
  }
}
