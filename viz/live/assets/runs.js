// The runs: their names, their order, which are compared, and which one is looked into.

import { choices } from "./choices.js";
import { ask } from "./connection.js";
import { Widgets, byId, el, inputById, setText } from "./dom.js";
import { redraw } from "./frame.js";
import { format, seriesColour } from "./paint.js";
import { store } from "./store.js";

/** @typedef {import("./store.js").Run} Run */

/** The runs that match the search, in the table's order. @type {Run[]} */
let listed = [];
/** @type {Run[]} */
let compared = [];
/** @type {Run | undefined} */
let chosen;

export const listedRuns = () => listed;
export const comparedRuns = () => compared;
/** Returns the run that was clicked, or else the newest that is compared. */
export const chosenRun = () => chosen;

/** @param {RunState} run */
export function runColour(run) {
  return seriesColour(run.number - 1);
}

/** Returns a run's value in a column, whose key is "name", "step", "setting NAME" or "last NAME". @param {Run} run @param {string} key */
export function valueOf(run, key) {
  if (key === "name" || key === "step") return run[key];
  const name = key.slice(key.indexOf(" ") + 1);
  if (key.startsWith("setting")) return Object.hasOwn(run.settings, name) ? run.settings[name] : undefined;
  const i = run.names.indexOf(name);
  return i < 0 ? undefined : Number(run.last[i]);
}

const collator = new Intl.Collator("en", { numeric: true });

/** Orders runs by the chosen column. A missing value or a NaN is last either way. @param {Run} a @param {Run} b */
function compare(a, b) {
  const [x, y] = [a, b].map((run) => valueOf(run, choices.sortBy));
  const [rankX, rankY] = [x, y].map((value) => (value === undefined ? 3 : Number.isNaN(value) ? 2 : typeof value === "number" ? 0 : 1));
  const order = rankX === 0 ? Number(x) - Number(y) : collator.compare(String(x), String(y));
  return rankX - rankY || (choices.descending ? -order : order) || 0;
}

/** Reports whether a run matches a word, such as "adam", "width=64" or "loss<0.1". @param {Run} run @param {string} word */
function matches(run, word) {
  const [, wanted, relation, operand] = word.match(/^([^<>=]+)(<=|>=|<|>|=)(.+)$/) ?? [];
  const keys = ["step", ...Object.keys(run.settings).map((name) => `setting ${name}`), ...run.names.map((name) => `last ${name}`)];
  const key = keys.find((key) => key.slice(key.indexOf(" ") + 1).toLowerCase().replaceAll(" ", "_") === wanted?.replaceAll(" ", "_"));
  if (!key) return [run.name, ...Object.values(run.settings)].some((text) => typeof text === "string" && text.toLowerCase().includes(word));
  const value = valueOf(run, key);
  if (typeof value !== "number") return relation === "=" && String(value).toLowerCase() === operand;
  const limit = Number(operand);
  return (relation.includes("=") && value === limit) || (relation[0] === "<" && value < limit) || (relation[0] === ">" && value > limit);
}

/** Numbers the runs that share a title, from the second on. @param {Run[]} runs the oldest first */
function nameRuns(runs) {
  const titles = new Set(runs.map((run) => run.title));
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const run of runs) {
    let count = (counts.get(run.title) ?? 0) + 1;
    while (count > 1 && titles.has(`${run.title} (${count})`)) count++;
    counts.set(run.title, count);
    run.name = count > 1 ? `${run.title} (${count})` : run.title;
  }
}

/** Works out which runs are listed, compared and chosen, and asks for just their data. */
export function selectRuns() {
  const runs = [...store.runs.values()].sort((a, b) => a.number - b.number);
  nameRuns(runs);
  const words = choices.search.toLowerCase().replace(/\s*([<>=]+)\s*/g, "$1").split(/\s+/).filter(Boolean);
  const unticked = new Set(choices.unticked);
  const found = runs.filter((run) => words.every((word) => matches(run, word))).reverse();
  chosen = runs.find((run) => run.number === choices.chosen) ?? found.find((run) => !unticked.has(run.number));
  listed = choices.sortBy ? found.sort(compare) : found;
  compared = listed.filter((run) => !unticked.has(run.number));
  const shown = new Set(compared);
  const [from, to] = choices.zoom ?? [0, 0];
  ask({ hidden: runs.filter((run) => !shown.has(run)).map((run) => run.number), chosen: chosen?.number ?? 0, zoom: { from, to } });
}

/** @param {Run[]} runs @param {boolean} ticked */
function tickRuns(runs, ticked) {
  const unticked = new Set(choices.unticked);
  for (const run of runs) unticked[ticked ? "delete" : "add"](run.number);
  choices.unticked = [...unticked];
  redraw();
}

let lastTicked = "";

/** The box and the name of a run, in the list or in the table. */
export class RunLabel {
  #tick = Object.assign(el("input"), { type: "checkbox" });
  #name = el("button", "name");
  element = el("div", "run", this.#tick, this.#name);

  /** @param {string} key */
  constructor(key) {
    this.#tick.onclick = (event) => {
      const [here, before] = [key, lastTicked].map((key) => listed.findIndex((run) => run.key === key));
      const other = event.shiftKey && before >= 0 ? before : here;
      tickRuns(listed.slice(Math.min(here, other), Math.max(here, other) + 1), this.#tick.checked);
      lastTicked = key;
    };
    this.#name.onclick = () => {
      const number = store.runs.get(key)?.number ?? 0;
      const isNewest = this.#tick.checked && listed.length === store.runs.size && listed.every((run) => run.number <= number);
      choices.chosen = isNewest ? 0 : number; // the newest goes on following new runs
      redraw();
    };
  }

  /** @param {Run} run */
  update(run) {
    this.element.style.setProperty("--colour", runColour(run));
    this.#tick.checked = compared.includes(run);
    this.#tick.ariaLabel = `Compare ${run.name}`;
    setText(this.#name, run.name);
  }
}

const search = inputById("search");
search.value = choices.search;
search.oninput = () => {
  choices.search = search.value;
  redraw();
};
const all = inputById("tick-all");
all.onclick = () => tickRuns(listed, all.checked);

const rows = new Widgets(byId("runs"), (key) => {
  const [label, step] = [new RunLabel(key), el("span", "hint")];
  return { element: el("div", "item", label.element, step), label, step };
});

/** Draws the side panel. @param {boolean} withList is false beside the table, which lists the runs itself */
export function drawRuns(withList) {
  all.checked = compared.length > 0;
  all.indeterminate = all.checked && compared.length < listed.length;
  const found = listed.length < store.runs.size ? `, ${format(listed.length)} found` : "";
  setText(byId("run-count"), `${format(compared.length)} of ${format(store.runs.size)} compared${found}`);
  byId("dropped").hidden = store.dropped === 0;
  setText(byId("dropped"), `The oldest runs are left out, ${format(store.dropped)} in all: the dashboard holds 1,000 runs, and 1 GiB of watched ones. To see them, run gonabla dashboard on their own folder.`);
  rows.show(withList ? listed.map((run) => run.key) : []).forEach((row, i) => {
    row.element.classList.toggle("chosen", listed[i] === chosen);
    row.label.update(listed[i]);
    setText(row.step, format(listed[i].step));
  });
}
