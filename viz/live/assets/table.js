// The runs page: a table of each run's settings and last values, sorted by any of them.

import { choices } from "./choices.js";
import { Widgets, byId, el, setText } from "./dom.js";
import { redraw } from "./frame.js";
import { exact, format } from "./paint.js";
import { RunLabel, chosenRun, listedRuns, valueOf } from "./runs.js";
import { store } from "./store.js";

/** Sorts by a column: up, then down, then not at all. @param {string} key */
function sortBy(key) {
  const again = choices.sortBy === key;
  choices.sortBy = again && choices.descending ? "" : key;
  choices.descending = again && !choices.descending;
  redraw();
}

const headings = new Widgets(byId("headings"), (key) => {
  const button = el("button", "", key.slice(key.indexOf(" ") + 1));
  button.onclick = () => sortBy(key);
  const element = el("th", key.split(" ")[0], button);
  element.title = key.startsWith("last") ? "The last value" : "";
  element.dataset.column = key;
  return { element };
});

const rows = new Widgets(byId("rows"), (key) => {
  const label = new RunLabel(key);
  const element = el("tr");
  return { element, label, cells: new Widgets(element, (column) => ({ element: column === "name" ? el("th", "", label.element) : el("td") })) };
});

/** Draws the page, and reports whether it has anything. */
export function drawTable() {
  const all = [...store.runs.values()];
  const settings = [...new Set(all.flatMap((run) => Object.keys(run.settings)))].sort().map((name) => `setting ${name}`);
  const shared = settings.filter((key) => all.length > 1 && all.every((run) => valueOf(run, key) === valueOf(all[0], key)));
  const lasts = [...new Set(all.flatMap((run) => run.names))].map((name) => `last ${name}`);
  const columns = ["name", ...settings.filter((key) => !shared.includes(key)), "step", ...lasts];

  const common = shared.map((key) => `${key.slice(key.indexOf(" ") + 1)} ${textOf(valueOf(all[0], key), exact)}`);
  setText(byId("shared"), common.length > 0 ? `All runs have: ${common.join(" · ")}` : "");
  headings.show(columns).forEach(({ element }, i) => {
    element.ariaSort = columns[i] !== choices.sortBy ? null : choices.descending ? "descending" : "ascending";
  });
  const runs = listedRuns();
  rows.show(runs.map((run) => run.key)).forEach((row, i) => {
    row.element.classList.toggle("chosen", runs[i] === chosenRun());
    row.label.update(runs[i]);
    row.cells.show(columns).forEach(({ element }, j) => {
      if (j === 0) return;
      const value = valueOf(runs[i], columns[j]);
      setText(element, textOf(value, format));
      element.title = textOf(value, exact);
    });
  });
  byId("table").hidden = all.length === 0;
  return all.length > 0;
}

/** @param {number | string | boolean | undefined} value @param {(value: number) => string} formatNumber */
function textOf(value, formatNumber) {
  return typeof value === "number" ? formatNumber(value) : String(value ?? "");
}
