// The histograms page: each parameter's spread over time, as ridges with the newest in front.

import { Widgets, byId, el, label } from "./dom.js";
import { Scale, extent, format, prepare } from "./paint.js";
import { chosenRun, runColour } from "./runs.js";

const mostRidges = 24;

const cards = new Widgets(byId("histograms"), (key) => {
  const name = key.slice(key.indexOf(" ") + 1);
  const [weights, gradients] = ["values", "gradients"].map((kind) =>
    Object.assign(el("canvas"), { role: "img", ariaLabel: `The ${kind} of ${name} over time` }),
  );
  const body = key.startsWith("alone") ? el("div", "pair alone", weights) : el("div", "pair", el("span", "hint", "values"), el("span", "hint", "gradients"), weights, gradients);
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

/** @param {HTMLCanvasElement} canvas @param {(Histogram & {step: number})[]} all @param {string} colour */
function drawRidges(canvas, all, colour) {
  const { pen, width, height, theme } = prepare(canvas);
  const ridges = all.filter((ridge) => ridge.counts);
  pen.fillStyle = theme.faint;
  pen.textAlign = "center";
  if (ridges.length === 0) {
    pen.fillText("no finite values", width / 2, height / 2);
    return;
  }
  const rise = 46;
  const right = width - 8 - pen.measureText(format(ridges[ridges.length - 1].step)).width;
  const x = new Scale(extent(ridges.flatMap((ridge) => [ridge.low, ridge.high])), [14, right]);
  const y = new Scale(extent(ridges.map((ridge) => ridge.step)), [rise + 4, height - 22]);
  for (const tick of x.ticks(66)) pen.fillText(format(tick, 8), x.at(tick), height - 8);
  pen.textAlign = "right";
  for (const tick of y.ticks(36, true)) pen.fillText(format(tick), width, y.at(tick));

  ridges.forEach(({ low, high, step, counts = [] }, i) => {
    const base = y.at(step);
    const peak = Math.max(...counts, 1);
    const [from, to] = [x.at(low) - 1, x.at(high) + 1];
    pen.beginPath();
    pen.moveTo(from, base);
    counts.forEach((count, bin) => pen.lineTo(from + ((to - from) * (bin + 0.5)) / counts.length, base - (rise * count) / peak));
    pen.lineTo(to, base);
    pen.globalAlpha = 1;
    pen.fillStyle = pen.strokeStyle = theme.card;
    pen.fill();
    pen.globalAlpha = 0.2 + (0.7 * (i + 1)) / ridges.length;
    pen.fillStyle = colour;
    pen.fill();
    pen.globalAlpha = 0.8;
    pen.stroke();
  });
}

/** Draws the page, and reports whether it has anything. */
export function drawHistograms() {
  const run = chosenRun();
  const shown = cards.show(run?.params.map((name, i) => `${run.foreign ? "alone" : "pair"}${i} ${name}`) ?? []);
  byId("histograms-title").hidden = !run;
  if (!run) return false;
  const part = run.params.length < run.allParams ? `, for ${run.params.length} of ${format(run.allParams)} parameters` : "";
  byId("histograms-title").textContent = `Histograms of ${run.title}${part}. Steps run from back to front.`;
  shown.forEach((card, i) => {
    // Another program's histograms need not share their steps.
    const samples = spaced(run.foreign ? run.samples.filter((sample) => sample.weights[i].counts) : run.samples);
    for (const kind of /** @type {const} */ (["weights", "gradients"])) {
      if (card[kind].isConnected) drawRidges(card[kind], samples.map((sample) => ({ step: sample.step, ...sample[kind][i] })), runColour(run));
    }
  });
  return true;
}
