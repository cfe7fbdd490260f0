// The training page: the curves of all compared runs, and the gradients of one.

import { Chart } from "./chart.js";
import { Widgets, byId, el, entry, inputById } from "./dom.js";
import { redraw } from "./frame.js";
import { Scale, extent, format, layerColour } from "./paint.js";
import { chosenRun, comparedRuns, runColour } from "./runs.js";
import { smooth } from "./smooth.js";
import { ask, store } from "./store.js";

/** @typedef {import("./store.js").Run} Run */

/** The steps that every chart shows. @type {import("./paint.js").Range | null} */
let zoom = null;

/** @param {import("./paint.js").Range | null} range */
function setZoom(range) {
  zoom = range;
  const [from, to] = range ?? [0, 0];
  ask({ zoom: { from, to } }); // a run on disk has more steps there than were sent
  redraw();
}

const smoothing = inputById("smoothing");
smoothing.oninput = redraw;
byId("unzoom").onclick = () => setZoom(null);

const curves = new Widgets(byId("curves"), (name) => new Chart(name, setZoom));
const flow = el("div", "flow");
const sizes = new Chart("gradient size", setZoom, { log: true });
const ratios = new Chart("update ÷ weight", setZoom, { log: true });
byId("gradients").append(el("article", "card", el("h3", "", "gradient flow"), flow), sizes.element, ratios.element);

/** Returns a series' trend, which is kept until it or the slider changes. @param {import("./store.js").Series} series */
function trendOf(series) {
  const share = smoothing.valueAsNumber;
  if (share === 0) return undefined;
  if (series.trend?.share !== share) series.trend = { share, xs: series.centers, ys: smooth(series, share) };
  return series.trend;
}

/** @param {Run[]} runs */
function drawCurves(runs) {
  const names = [...new Set(runs.flatMap((run) => [...run.series.keys()]))];
  names.sort((a, b) => Number(b === "loss") - Number(a === "loss"));
  for (const chart of curves.show(names)) {
    const lines = runs.flatMap((run) => {
      const series = run.series.get(chart.title);
      if (!series) return [];
      return { name: run.title, colour: runColour(run), xs: series.steps, ys: series.values, trend: trendOf(series) };
    });
    chart.update(lines, zoom);
  }
}

/** Draws each layer's latest gradient size as a bar on a log scale. @param {Run} run */
function drawFlow(run) {
  const latest = run.samples.at(-1)?.sizes.map(Number) ?? [];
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

/** Draws the page, and reports whether it has anything. */
export function drawTraining() {
  const runs = comparedRuns();
  byId("smoothing-value").textContent = smoothing.valueAsNumber > 0 ? `±${Math.round(100 * smoothing.valueAsNumber)}%` : "off";
  byId("unzoom").hidden = !zoom;
  byId("warnings").replaceChildren(...runs.filter((run) => run.warning).map((run) => el("p", "warning", el("b", "", run.title), " · ", run.warning)));
  drawCurves(runs);

  const run = chosenRun();
  byId("gradients").hidden = byId("gradients-title").hidden = !run || run.foreign;
  if (run && !run.foreign) {
    const part = run.layers.length < run.allLayers ? `, for ${run.layers.length} of ${format(run.allLayers)} layers` : "";
    byId("gradients-title").textContent = `Gradients of ${run.title}${part}`;
    drawFlow(run);
    sizes.update(layerLines(run, "sizes"), zoom);
    ratios.update(layerLines(run, "ratios"), zoom);
  }
  return store.runs.size > 0;
}
