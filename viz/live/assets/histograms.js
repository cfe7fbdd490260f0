// The histograms page: each parameter's spread over time, as ridges with the newest in front.

import { Widgets, byId, el, hover, label } from "./dom.js";
import { Scale, exact, extent, format, prepare } from "./paint.js";
import { chosenRun, runColour } from "./runs.js";

const mostRidges = 24;

// A ridge is so many pixels high, and at least so wide, however narrow its values are beside the others'.
const rise = 46;
const narrowest = 8;

/** @typedef {Histogram & {step: number}} Ridge */

class Ridges {
  element = el("canvas");
  /** @type {Ridge[]} */
  #ridges = [];
  #colour = "";
  #refresh = hover(this.element, (pointer) => drawRidges(this.element, this.#ridges, this.#colour, pointer));

  /** @param {string} description */
  constructor(description) {
    Object.assign(this.element, { role: "img", ariaLabel: description });
  }

  /** @param {Ridge[]} ridges @param {string} colour */
  update(ridges, colour) {
    this.#ridges = ridges.filter((ridge) => ridge.counts);
    this.#colour = colour;
    this.#refresh();
  }
}

const cards = new Widgets(byId("histograms"), (key) => {
  const name = key.slice(key.indexOf(" ") + 1);
  const [weights, gradients] = ["values", "gradients"].map((kind) => new Ridges(`The ${kind} of ${name} over time`));
  const body = key.startsWith("alone")
    ? el("div", "pair alone", weights.element)
    : el("div", "pair", el("span", "hint", "values"), el("span", "hint", "gradients"), weights.element, gradients.element);
  return { element: el("article", "card", el("h3", "", label(name)), body), weights, gradients };
});

/** Returns samples at about even steps, the first and the latest among them. @param {Sample[]} samples */
function spaced(samples) {
  if (samples.length <= 1) return samples;
  const first = samples[0].step;
  const stretch = (samples[samples.length - 1].step - first) / mostRidges;
  const part = (/** @type {Sample} */ sample) => Math.ceil((sample.step - first) / stretch - 1e-9);
  return samples.filter((sample, i) => i === samples.length - 1 || part(sample) !== part(samples[i + 1]));
}

/**
 * Draws ridges, and returns the tooltip of the one under the pointer.
 * @param {HTMLCanvasElement} canvas @param {Ridge[]} ridges @param {string} colour @param {{x: number, y: number} | null} pointer
 */
function drawRidges(canvas, ridges, colour, pointer) {
  const { pen, width, height, theme } = prepare(canvas);
  pen.fillStyle = theme.faint;
  pen.textAlign = "center";
  if (ridges.length === 0) {
    pen.fillText("no finite values", width / 2, height / 2);
    return undefined;
  }
  const right = width - 14 - pen.measureText(format(ridges[ridges.length - 1].step)).width;
  const x = new Scale(extent(ridges.flatMap((ridge) => [ridge.low, ridge.high])), [14, right]);
  const y = new Scale(extent(ridges.map((ridge) => ridge.step)), [rise + 4, height - 22]);
  for (const tick of x.ticks(66)) pen.fillText(format(tick, 8), x.at(tick), height - 8);
  pen.textAlign = "right";
  for (const tick of y.ticks(36, true)) pen.fillText(format(tick), width, y.at(tick));

  /** Outlines a ridge, and returns the pixels of its ends. @param {Ridge} ridge */
  const outline = ({ low, high, step, counts = [] }) => {
    const base = y.at(step);
    const peak = Math.max(...counts, 1);
    const room = Math.max(narrowest - (x.at(high) - x.at(low)), 0) / 2;
    const [from, to] = [x.at(low) - room, x.at(high) + room];
    const heights = low === high ? [peak] : counts;
    pen.beginPath();
    pen.moveTo(from, base);
    heights.forEach((count, bin) => pen.lineTo(from + ((to - from) * (bin + 0.5)) / heights.length, base - (rise * count) / peak));
    pen.lineTo(to, base);
    return [from, to];
  };
  pen.strokeStyle = colour;
  ridges.forEach((ridge, i) => {
    outline(ridge);
    pen.globalAlpha = 1;
    pen.fillStyle = theme.card;
    pen.fill();
    pen.globalAlpha = 0.1 + (0.45 * (i + 1)) / ridges.length;
    pen.fillStyle = colour;
    pen.fill();
    pen.globalAlpha = 0.9;
    pen.stroke();
  });
  if (!pointer) return undefined;

  const distance = (/** @type {Ridge} */ ridge) => Math.abs(y.at(ridge.step) - pointer.y);
  const ridge = ridges.reduce((best, other) => (distance(other) < distance(best) ? other : best));
  const [from, to] = outline(ridge);
  pen.strokeStyle = getComputedStyle(canvas).color;
  pen.lineWidth = 1.5;
  pen.stroke();
  return describe(ridge, (pointer.x - from) / (to - from));
}

/** Gives a ridge's range, and the bin that is a share of the way across it. @param {Ridge} ridge @param {number} share */
function describe({ step, low, high, counts = [] }, share) {
  const total = counts.reduce((sum, count) => sum + count, 0);
  const row = (/** @type {string} */ name, /** @type {string} */ value) => el("div", "entry", name, el("b", "", value));
  if (low === high) return [row("step", exact(step)), row(`all ${exact(total)}`, exact(low))];
  const bin = Math.min(Math.max(Math.floor(share * counts.length), 0), counts.length - 1);
  // The edges have enough digits to differ, however far the values are from zero.
  const digits = Math.min(4 + Math.max(Math.ceil(Math.log10(Math.abs(high) / (high - low))), 0), 17);
  const edge = (/** @type {number} */ i) => format(low * (1 - i / counts.length) + high * (i / counts.length), digits);
  return [
    row("step", exact(step)),
    row(`${edge(bin)} to ${edge(bin + 1)}`, `${exact(counts[bin])} of ${exact(total)}`),
    row("least", edge(0)),
    row("greatest", edge(counts.length)),
  ];
}

/** Draws the page, and reports whether it has anything. */
export function drawHistograms() {
  const run = chosenRun();
  const shown = cards.show(run?.params.map((name, i) => `${run.foreign ? "alone" : "pair"}${i} ${name}`) ?? []);
  byId("histograms-title").hidden = !run;
  if (!run) return false;
  const part = run.params.length < run.allParams ? `, for ${run.params.length} of ${format(run.allParams)} parameters` : "";
  byId("histograms-title").textContent = `Histograms of ${run.name}${part}. Steps run from back to front.`;
  shown.forEach((card, i) => {
    // Another program's histograms need not share their steps.
    const samples = spaced(run.foreign ? run.samples.filter((sample) => sample.weights[i]?.counts) : run.samples);
    for (const kind of /** @type {const} */ (["weights", "gradients"])) {
      if (card[kind].element.isConnected) card[kind].update(samples.map((sample) => ({ step: sample.step, ...sample[kind]?.[i] })), runColour(run));
    }
  });
  return true;
}
