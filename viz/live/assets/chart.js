// A card with a line chart.

import { el, entry, hideTooltip, label, showTooltip } from "./dom.js";
import { Scale, extent, format, nanColour, prepare } from "./paint.js";

/**
 * @typedef {import("./paint.js").Range} Range
 * @typedef {object} Line
 * @property {string} name
 * @property {string} colour
 * @property {number[]} xs in rising order
 * @property {number[]} ys values that occurred, which are the ones reported
 * @property {{xs: number[], ys: number[]}} [trend] drawn over a faint trace of the values
 */

const mostNamed = 12;

export class Chart {
  /** @type {Line[]} */
  #lines = [];
  /** @type {Range | null} */
  #zoom = null;
  #x = new Scale(null, [0, 1]);
  /** @type {number | null} */
  #pointer = null;
  /** Where the tooltip goes. @type {PointerEvent | null} */
  #hover = null;
  /** @type {number | null} */
  #dragStart = null;
  #canvas = el("canvas");
  #legend = el("div", "legend");

  /**
   * @param {string} title
   * @param {(zoom: Range | null) => void} onZoom
   * @param {{log?: boolean, across?: string}} [options]
   */
  constructor(title, onZoom, { log = false, across = "step" } = {}) {
    this.title = title;
    this.log = log;
    this.across = across;
    const toggle = el("button", "", "log");
    toggle.ariaPressed = String(log);
    toggle.onclick = () => {
      this.log = !this.log;
      toggle.ariaPressed = String(this.log);
      this.#draw();
    };
    const canvas = this.#canvas;
    canvas.role = "img";
    this.element = el("article", "card", el("h3", "", label(title), toggle), canvas, this.#legend);

    canvas.ondblclick = () => onZoom(null);
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#dragStart = event.offsetX;
    };
    canvas.onpointermove = (event) => {
      this.#pointer = event.offsetX;
      this.#hover = event;
      this.#draw();
    };
    canvas.onpointerup = (event) => {
      const start = this.#dragStart ?? event.offsetX;
      const [a, b] = [start, event.offsetX].map((pixel) => Math.min(Math.max(this.#x.valueAt(pixel), this.#x.low), this.#x.high));
      this.#dragStart = null;
      if (Math.abs(event.offsetX - start) > 4 && a !== b) onZoom([Math.floor(Math.min(a, b)), Math.ceil(Math.max(a, b))]);
    };
    canvas.onpointerleave = () => {
      this.#pointer = this.#hover = this.#dragStart = null;
      hideTooltip();
      this.#draw();
    };
  }

  /** @param {Line[]} lines @param {Range | null} zoom */
  update(lines, zoom) {
    this.#lines = lines.filter((line) => line.xs.length > 0);
    this.#zoom = zoom;
    const named = this.#named();
    this.#legend.replaceChildren(...named.map((line) => entry(line.colour, line.name, format(line.ys[line.ys.length - 1], 3))));
    const counts = named.map((line) => `${line.name} has ${line.xs.length} points`);
    this.#canvas.ariaLabel = `${this.title}: ${counts.join(", ")}${zoom ? `; zoomed from ${zoom[0]} to ${zoom[1]}` : ""}`;
    this.#draw();
  }

  /** Returns the lines that the legend and the tooltip have room for. */
  #named() {
    const lines = this.#lines;
    const count = Math.min(lines.length, mostNamed);
    return Array.from({ length: count }, (_, i) => lines[Math.round((i * (lines.length - 1)) / Math.max(count - 1, 1))]);
  }

  /** Fills the tooltip. A zoom or a new step changes what is under a pointer that has not moved. */
  #describe() {
    if (this.#pointer === null || !this.#hover) return;
    const x = this.#x.valueAt(this.#pointer);
    const rows = this.#named().map((line) => {
      const i = nearest(line.xs, x);
      return entry(line.colour, `${line.name}, ${this.across} ${line.xs[i].toLocaleString("en")}`, format(line.ys[i], 7));
    });
    if (rows.length > 0) showTooltip(this.#hover, rows);
  }

  /** Returns the range of the values in view. @param {Range} across */
  #heights([from, to]) {
    const values = this.#lines.flatMap((line) => {
      const [first, last] = [nearest(line.xs, from), nearest(line.xs, to)];
      if (line.xs[last] < from && last === line.xs.length - 1) return [];
      return line.ys.slice(first, last + 1);
    });
    return extent(this.log ? values.filter((value) => value > 0) : values);
  }

  #draw() {
    const { pen, width, height, theme } = prepare(this.#canvas);
    const across = this.#zoom ?? extent(this.#lines.flatMap((line) => [line.xs[0], line.xs[line.xs.length - 1]])) ?? [0, 1];
    const [right, bottom] = [width - 8, height - 20];
    const y = new Scale(this.#heights(across), [bottom - 6, 8], this.log);
    const levels = y.ticks(36);
    const left = 10 + Math.max(20, ...levels.map((level) => pen.measureText(format(level, 10)).width));
    const x = (this.#x = new Scale(across, [left, right]));
    this.#describe();

    pen.textAlign = "right";
    for (const level of levels) {
      pen.fillStyle = theme.line;
      pen.fillRect(left, Math.round(y.at(level)), right - left, 1);
      pen.fillStyle = theme.faint;
      pen.fillText(format(level, 10), left - 7, y.at(level));
    }
    pen.fillStyle = theme.faint;
    pen.textAlign = "center";
    for (const tick of x.ticks(62, true)) {
      pen.fillText(format(tick, 10), Math.min(x.at(tick), width - pen.measureText(format(tick, 10)).width / 2), height - 8);
    }

    pen.beginPath();
    pen.rect(left - 3, 0, right - left + 7, bottom);
    pen.clip();
    for (const line of this.#lines) drawLine(pen, line, x, y, this.#pointer);
    if (this.#pointer !== null) {
      pen.fillStyle = this.#dragStart === null ? theme.faint : theme.tint;
      pen.fillRect(this.#pointer, 0, this.#dragStart === null ? 0.5 : this.#dragStart - this.#pointer, bottom);
    }
  }
}

/** Returns the index of the value closest to x. @param {number[]} xs @param {number} x */
function nearest(xs, x) {
  let [low, high] = [0, xs.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (xs[middle] < x) low = middle;
    else high = middle;
  }
  return x - xs[low] <= xs[high] - x ? low : high;
}

/** @param {CanvasRenderingContext2D} pen @param {Line} line @param {Scale} x @param {Scale} y @param {number | null} pointer */
function drawLine(pen, line, x, y, pointer) {
  const { xs, ys, trend } = line;
  /** Joins the points in view, and leaves a gap where one has no place. @param {{xs: number[], ys: number[]}} points */
  const trace = ({ xs, ys }) => {
    let joined = false;
    let [column, top, bottom] = [NaN, 0, 0];
    pen.beginPath();
    const last = Math.min(nearest(xs, x.high + 1) + 1, xs.length - 1);
    for (let i = Math.max(nearest(xs, x.low - 1) - 1, 0); i <= last; i++) {
      const up = y.at(ys[i]);
      const across = x.at(xs[i]);
      // Within a column of pixels, only a new extreme adds to the picture.
      if (!joined || Math.floor(across) !== column) [column, top, bottom] = [Math.floor(across), up, up];
      else if (top <= up && up <= bottom && i < last && Math.floor(x.at(xs[i + 1])) === column) continue;
      [top, bottom] = [Math.min(top, up), Math.max(bottom, up)];
      if (Number.isFinite(up)) pen[joined ? "lineTo" : "moveTo"](across, up);
      joined = Number.isFinite(up);
    }
    pen.stroke();
  };
  pen.strokeStyle = pen.fillStyle = line.colour;
  pen.globalAlpha = trend ? 0.3 : 1;
  pen.lineWidth = trend ? 1.1 : 1.5; // a line of one pixel darkens wherever it crosses itself
  trace(line);
  pen.globalAlpha = 1;
  pen.lineWidth = 2;
  if (trend) trace(trend);
  const dotted = pointer === null ? xs.length - 1 : nearest(xs, x.valueAt(pointer));
  pen.beginPath();
  pen.arc(x.at(xs[dotted]), y.at(ys[dotted]), 3, 0, 2 * Math.PI);
  pen.fill();
  pen.fillStyle = nanColour;
  ys.forEach((value, i) => {
    if (!Number.isFinite(value)) pen.fillRect(x.at(xs[i]) - 1, 0, 2, 6);
  });
}
