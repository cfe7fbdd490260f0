// The list of runs: which are compared, and which one is looked into.

import { Widgets, byId, el } from "./dom.js";
import { redraw } from "./frame.js";
import { format, seriesColour } from "./paint.js";
import { store } from "./store.js";

/** @type {Set<string>} */
const unticked = new Set();
let chosen = "";

/** @param {RunState} run */
export function runColour(run) {
  return seriesColour(run.number - 1);
}

export function comparedRuns() {
  return [...store.runs.values()].filter((run) => !unticked.has(run.key));
}

/** Returns the run that was clicked, or else the newest. */
export function chosenRun() {
  return store.runs.get(chosen) ?? comparedRuns().at(-1);
}

const rows = new Widgets(byId("runs"), (key) => {
  const tick = Object.assign(el("input"), { type: "checkbox", checked: !unticked.has(key) });
  const name = el("button", "name");
  const step = el("span", "hint");
  tick.onchange = () => {
    unticked[tick.checked ? "delete" : "add"](key);
    redraw();
  };
  name.onclick = () => {
    chosen = key === [...store.runs.keys()].at(-1) && tick.checked ? "" : key; // the newest goes on following new runs
    redraw();
  };
  return { element: el("div", "item", tick, name, step), tick, name, step };
});

export function drawRuns() {
  const runs = [...store.runs.values()].reverse();
  rows.show(runs.map((run) => run.key)).forEach((row, i) => {
    const run = runs[i];
    row.element.style.setProperty("--colour", runColour(run));
    row.element.classList.toggle("chosen", run === chosenRun());
    if (row.name.title !== run.title) row.name.textContent = row.name.title = run.title;
    row.tick.ariaLabel = `Compare ${run.title}`;
    row.step.textContent = format(run.step);
  });
}
