// The training page: the curves of all compared runs, and the gradients of one.

import { Chart } from "./chart.js";
import { choices } from "./choices.js";
import { drawControls } from "./controls.js";
import { Widgets, byId, el, entry, inputById } from "./dom.js";
import { redraw } from "./frame.js";
import { Scale, extent, format, layerColour } from "./paint.js";
import { chosenRun, comparedRuns, runColour } from "./runs.js";
import { smooth } from "./smooth.js";
import { store } from "./store.js";

/** @typedef {import("./store.js").Run} Run */

const rate = "learning rate";
const mostWarnings = 3;

/** @param {import("./paint.js").Range | null} range */
function setZoom(range) {
  choices.zoom = range;
  redraw();
}

const smoothing = inputById("smoothing");
smoothing.valueAsNumber = choices.smoothing;
smoothing.oninput = () => {
  choices.smoothing = smoothing.valueAsNumber;
  redraw();
};

// Only a loss ignores outliers unasked: among accuracies, the outlier may be the one run that learns.
const curves = new Widgets(byId("curves"), (name) => new Chart(name, setZoom, { robust: /loss/i.test(name) }));
const flow = el("div", "flow");
const sizes = new Chart("gradient size", setZoom, { log: true });
const ratios = new Chart("update ÷ weight", setZoom, { log: true });
byId("gradients").append(el("article", "card", el("h3", "", "gradient flow"), flow), sizes.element, ratios.element);

/** Returns a series' trend, which is kept until it or the slider changes. @param {import("./store.js").Series} series */
function trendOf(series) {
  const share = choices.smoothing;
  if (share === 0) return undefined;
  if (series.trend?.share !== share) series.trend = { share, xs: series.centers, ys: smooth(series, share) };
  return series.trend;
}

/** @param {Run[]} runs */
function drawCurves(runs) {
  const names = [...new Set(runs.flatMap((run) => run.names))];
  names.sort((a, b) => Number(b === "loss") - Number(a === "loss") || Number(a === rate) - Number(b === rate));
  for (const chart of curves.show(names)) {
    const lines = runs.flatMap((run) => {
      const series = run.series.get(chart.title);
      if (!series) return [];
      return { name: run.name, colour: runColour(run), xs: series.steps, ys: series.values, trend: chart.title === rate ? undefined : () => trendOf(series) };
    });
    chart.update(lines, choices.zoom);
  }
}

/** Draws each layer's latest gradient size as a bar on a log scale. @param {Run} run */
function drawFlow(run) {
  const latest = run.samples.at(-1)?.sizes.map(Number).slice(0, run.layers.length) ?? [];
  const [least, largest] = extent(latest.filter((size) => size > 0)) ?? [1, 1];
  const percent = new Scale([least / 10, largest], [0, 100], true);
  const cells = latest.flatMap((size, i) => {
    const mark = run.marks[i] ?? "";
    const bar = el("div", `bar ${mark}`);
    bar.style.width = `${Number.isFinite(size) ? Math.max(percent.at(size), 0) : 100}%`;
    return [entry(layerColour(i, latest.length), run.layers[i], ""), el("div", "track", bar), el("span", mark, size === 0 ? mark : `${format(size, 2)} ${mark}`)];
  });
  flow.replaceChildren(...cells);
}

/** @param {Run} run @param {"sizes" | "ratios"} measure */
function layerLines(run, measure) {
  const xs = run.samples.map((sample) => sample.step);
  return run.layers.map((name, i) => ({
    name,
    colour: layerColour(i, run.layers.length),
    xs,
    ys: run.samples.map((sample) => Number(sample[measure][i])),
  }));
}

/** Shows the first few warnings, and folds the others away. @param {Run[]} runs */
function drawWarnings(runs) {
  const warnings = runs.filter((run) => run.warning).map((run) => el("p", "warning", el("b", "", run.name), " · ", run.warning));
  const folded = warnings.length > mostWarnings;
  byId("warning-list").replaceChildren(...(folded ? [] : warnings));
  byId("warning-fold").hidden = !folded;
  byId("warning-count").textContent = `${format(warnings.length)} runs have warnings`;
  byId("folded-warnings").replaceChildren(...(folded ? warnings : []));
}

/** Draws the page, and reports whether it has anything. */
export function drawTraining() {
  const runs = comparedRuns();
  byId("smoothing-value").textContent = smoothing.valueAsNumber > 0 ? `±${Math.round(100 * smoothing.valueAsNumber)}%` : "off";
  const hasControls = drawControls();
  drawWarnings(runs);
  drawCurves(runs.toReversed()); // the first in the list is drawn on top

  const run = chosenRun();
  byId("gradients").hidden = byId("gradients-title").hidden = !run || run.foreign;
  if (run && !run.foreign) {
    const part = run.layers.length < run.allLayers ? `, for ${run.layers.length} of ${format(run.allLayers)} layers` : "";
    byId("gradients-title").textContent = `Gradients of ${run.name}${part}`;
    drawFlow(run);
    sizes.update(layerLines(run, "sizes"), choices.zoom);
    ratios.update(layerLines(run, "ratios"), choices.zoom);
  }
  return store.runs.size > 0 || hasControls;
}
