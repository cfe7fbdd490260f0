// A card with a line chart.

import { choices } from "./choices.js";
import { el, entry, hideTooltip, label, setText, showTooltip } from "./dom.js";
import { redraw } from "./frame.js";
import { drawDot, drawLine, fit, nearest } from "./lines.js";
import { Scale, exact, extent, format, prepare } from "./paint.js";

/**
 * @typedef {import("./paint.js").Range} Range
 * @typedef {import("./lines.js").Line} Line
 * @typedef {{x: number, y: number}} Pixel
 * @typedef {object} Look how the user has set a chart
 * @property {boolean} log
 * @property {boolean} robust is set if outliers are left off the scale
 * @property {boolean} large
 * @property {Range | null} heights the values that were zoomed to
 */

// The tooltip has room for so many lines. More are a crowd, of which the legend names only a few.
const mostNamed = 12;
// A drag zooms along an axis if it goes so many pixels that way.
const shortestDrag = { x: 5, y: 20 };

export class Chart {
  /** The last is drawn on top. @type {Line[]} */
  #lines = [];
  /** @type {Range | null} */
  #zoom = null;
  #x = new Scale(null, [0, 1]);
  #y = this.#x;
  /** @type {(Pixel & {event: PointerEvent}) | null} */
  #pointer = null;
  /** @type {Pixel | null} */
  #dragStart = null;
  /** Only a chart in sight is drawn. */
  #visible = false;
  #canvas = el("canvas");
  /** A copy of the chart without the pointer's marks, so that moving the pointer redraws no lines. @type {HTMLCanvasElement | null} */
  #plain = null;
  #legend = el("div", "legend");
  #note = el("span", "hint note");
  #reset = el("button", "", "reset");
  /** @type {Look} */
  #look;

  /**
   * @param {string} title
   * @param {(zoom: Range | null) => void} onZoom
   * @param {{log?: boolean, robust?: boolean, across?: string}} [options]
   */
  constructor(title, onZoom, { log = false, robust = false, across = "step" } = {}) {
    this.title = title;
    this.across = across;
    this.#look = choices.looks.find(([name]) => name === title)?.[1] ?? { log, robust, large: false, heights: null };
    const canvas = this.#canvas;
    canvas.role = "img";
    const toggles = [
      this.#toggle("robust", "fit", "Ignore outliers, such as a run that has diverged"),
      this.#toggle("log", "log", "Use a logarithmic scale"),
      this.#toggle("large", "enlarge", "Give the chart the page's width"),
    ];
    this.element = el("article", "card", el("h3", "", label(title), this.#note, this.#reset, ...toggles), canvas, this.#legend);
    this.element.classList.toggle("large", this.#look.large);
    new IntersectionObserver((sightings) => {
      this.#visible = sightings[sightings.length - 1].isIntersecting;
      this.#draw();
    }).observe(canvas);

    canvas.ondblclick = this.#reset.onclick = () => {
      this.#change({ heights: null });
      onZoom(null);
    };
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#dragStart = { x: event.offsetX, y: event.offsetY };
      this.#point(event);
    };
    canvas.onpointermove = (event) => this.#point(event);
    canvas.onpointerup = (event) => {
      const { xs, ys } = this.#dragged({ x: event.offsetX, y: event.offsetY });
      this.#dragStart = null;
      const [steps, heights] = [xs && this.#x.rangeAt(xs), ys && this.#y.rangeAt(ys)];
      if (heights) this.#change({ heights });
      if (steps) onZoom([Math.floor(steps[0]), Math.ceil(steps[1])]);
    };
    canvas.onpointerleave = () => {
      this.#pointer = this.#dragStart = null;
      hideTooltip();
      this.#drawPointer();
    };
  }

  /** @param {"robust" | "log" | "large"} option @param {string} text @param {string} help */
  #toggle(option, text, help) {
    const button = Object.assign(el("button", option, text), { title: help, ariaPressed: String(this.#look[option]) });
    button.onclick = () => {
      const on = !this.#look[option];
      button.ariaPressed = String(on);
      this.#change(option === "large" ? { large: on } : { [option]: on, heights: null });
      this.element.classList.toggle("large", this.#look.large);
      if (option === "large") this.element.scrollIntoView({ block: "nearest" });
    };
    return button;
  }

  /** @param {Partial<Look>} changes */
  #change(changes) {
    Object.assign(this.#look, changes);
    choices.looks = [...choices.looks.filter(([name]) => name !== this.title), [this.title, this.#look]];
    redraw();
  }

  /** @param {PointerEvent} event */
  #point(event) {
    this.#pointer = { x: event.offsetX, y: event.offsetY, event };
    this.#drawPointer();
  }

  /** Returns the pixels that a drag covers, along the axes that it zooms. @param {Pixel} end */
  #dragged(end) {
    const start = this.#dragStart ?? end;
    /** @param {"x" | "y"} axis @returns {Range | null} */
    const along = (axis) => (Math.abs(end[axis] - start[axis]) >= shortestDrag[axis] ? [start[axis], end[axis]] : null);
    const [xs, ys] = [along("x"), along("y")];
    return { xs: xs && ys && Math.abs(xs[1] - xs[0]) < shortestDrag.y ? null : xs, ys };
  }

  /** @param {Line[]} lines @param {Range | null} zoom */
  update(lines, zoom) {
    this.#lines = lines.filter((line) => line.xs.length > 0);
    this.#zoom = zoom;
    const named = this.#lines.slice(this.#lines.length > mostNamed ? -mostNamed / 2 : 0);
    const entries = named.map((line) => entry(line.colour, line.name, format(line.ys[line.ys.length - 1], 3)));
    this.#legend.replaceChildren(...entries.reverse(), ...more(this.#lines.length - named.length));
    const counts = named.map((line) => `${line.name} has ${line.xs.length} points`);
    this.#canvas.ariaLabel = `${this.title}: ${counts.join(", ")}${zoom ? `; zoomed from ${zoom[0]} to ${zoom[1]}` : ""}`;
    this.#reset.hidden = !zoom && !this.#look.heights;
    this.#draw();
  }

  #draw() {
    if (!this.#visible) return;
    const { pen, width, height, theme } = prepare(this.#canvas);
    const across = this.#zoom ?? extent(this.#lines.flatMap((line) => [line.xs[0], line.xs[line.xs.length - 1]])) ?? [0, 1];
    const { range, cut } = this.#look.heights ? { range: this.#look.heights, cut: 0 } : fit(this.#lines, across, this.#look);
    setText(this.#note, cut > 0 ? `${cut} off the scale` : "");
    this.#canvas.ariaDescription = range && `Values from ${range[0]} to ${range[1]}`;
    const [right, bottom] = [width - 8, height - 20];
    const y = (this.#y = new Scale(range, [bottom - 6, 8], this.#look.log));
    const levels = y.ticks(36);
    const left = 10 + Math.max(20, ...levels.map((level) => pen.measureText(format(level, 10)).width));
    const x = (this.#x = new Scale(across, [left, right]));

    pen.textAlign = "right";
    for (const level of levels) {
      pen.fillStyle = theme.line;
      pen.fillRect(left, Math.round(y.at(level)), right - left, 1);
      pen.fillStyle = theme.faint;
      pen.fillText(format(level, 10), left - 7, y.at(level));
    }
    pen.fillStyle = theme.faint;
    pen.textAlign = "center";
    for (const tick of x.ticks(Math.max(62, 24 + pen.measureText(format(across[1])).width), true)) {
      pen.fillText(format(tick, 10), Math.min(x.at(tick), width - pen.measureText(format(tick, 10)).width / 2), height - 8);
    }

    pen.beginPath();
    pen.rect(left - 3, 0, right - left + 7, bottom);
    pen.clip();
    for (const line of this.#lines) drawLine(pen, line, x, y, this.#lines.length > mostNamed);
    this.#plain = null;
    if (this.#pointer) this.#drawPointer(); // a zoom or a new step changes what is under a pointer that has not moved
  }

  /** Marks the points under the pointer, and fills the tooltip. */
  #drawPointer() {
    const canvas = this.#canvas;
    if (canvas.width === 0) return;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    if (this.#plain) {
      pen.save();
      pen.resetTransform();
      pen.clearRect(0, 0, canvas.width, canvas.height);
      pen.drawImage(this.#plain, 0, 0);
      pen.restore();
    } else {
      this.#plain = Object.assign(el("canvas"), { width: canvas.width, height: canvas.height });
      this.#plain.getContext("2d")?.drawImage(canvas, 0, 0);
    }
    const pointer = this.#pointer;
    if (!pointer) return;
    const { xs, ys } = this.#dragged(pointer);
    const [[left, right], [top, bottom]] = [xs ?? (ys ? [0, canvas.clientWidth] : [pointer.x, pointer.x + 0.5]), ys ?? [0, canvas.clientHeight]];
    pen.fillStyle = getComputedStyle(canvas).getPropertyValue(xs || ys ? "--tint" : "--faint");
    pen.fillRect(left, top, right - left, bottom - top);

    const [x, y] = [this.#x, this.#y];
    const points = this.#lines.map((line) => {
      const i = nearest(line.xs, x.valueAt(pointer.x));
      const distance = Math.hypot(x.at(line.xs[i]) - pointer.x, y.at(line.ys[i]) - pointer.y);
      return { line, i, distance: Number.isFinite(distance) ? distance : Number.MAX_VALUE };
    });
    const near = points.sort((a, b) => a.distance - b.distance).slice(0, mostNamed);
    if (near.length === 0) return hideTooltip();
    const closest = near[0].line;
    if (points.length > mostNamed) drawLine(pen, closest, x, y, false);
    const rows = near
      .sort((a, b) => b.line.ys[b.i] - a.line.ys[a.i] || 0)
      .map(({ line, i }) => {
        drawDot(pen, line, i, x, y, 3);
        const row = entry(line.colour, `${line.name}, ${this.across} ${exact(line.xs[i])}`, line.texts?.[i] ?? exact(line.ys[i]));
        row.classList.toggle("closest", line === closest && near.length > 1);
        return row;
      });
    showTooltip(pointer.event, [...rows, ...more(points.length - near.length)]);
  }
}

/** @param {number} count */
function more(count) {
  return count > 0 ? [el("span", "hint", `and ${format(count)} more`)] : [];
}
