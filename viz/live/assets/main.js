// The frame of the dashboard: its pages, its theme and its connection.

import { choices, saveChoices } from "./choices.js";
import { connect, connection } from "./connection.js";
import { drawInteractive } from "./controls.js";
import { byId, hideTooltip, setText } from "./dom.js";
import { redraw, setDrawing } from "./frame.js";
import { drawHistograms } from "./histograms.js";
import { gallery } from "./pictures.js";
import { drawRuns, selectRuns } from "./runs.js";
import { store } from "./store.js";
import { drawTable } from "./table.js";
import { drawTensors, leaveTensors } from "./tensors.js";
import { drawTraining } from "./training.js";

const drawFigures = gallery("figures", store.figures);

/** Each page draws itself, and reports whether it has anything. */
const pages = new Map([
  ["training", drawTraining],
  ["sweep", drawTable],
  ["histograms", drawHistograms],
  ["figures", () => [drawInteractive(), drawFigures()].includes(true)],
  ["tape", gallery("tape-picture", store.tapes)],
  ["tensors", drawTensors],
]);

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.dataset.theme = choices.theme || (prefersDark.matches ? "dark" : "light");
}

setDrawing(() => {
  applyTheme();
  const current = pages.has(location.hash.slice(1)) ? location.hash.slice(1) : "training";
  byId("status").className = connection.state;
  setText(byId("status"), connection.state);
  byId("outage").hidden = !connection.reason;
  setText(byId("outage"), connection.reason && `${connection.reason} This page shows what it last had, and keeps trying.`);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = String(link.getAttribute("href") === `#${current}`);
  for (const name of pages.keys()) byId(`${name}-page`).hidden = name !== current;
  byId("run-panel").hidden = !["training", "sweep", "histograms"].includes(current);
  byId("curve-controls").hidden = current !== "training";
  byId("tensor-panel").hidden = current !== "tensors";
  if (current !== "tensors") leaveTensors();
  document.body.dataset.page = current;
  selectRuns();
  drawRuns(current !== "sweep");
  const hasContent = pages.get(current)?.();
  byId(`${current}-page`).querySelector(".empty")?.toggleAttribute("hidden", hasContent);
  saveChoices();
});

byId("theme").onclick = () => {
  choices.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  redraw();
};
prefersDark.onchange = redraw;
addEventListener("pagehide", saveChoices);
addEventListener("resize", redraw);
addEventListener("hashchange", () => {
  hideTooltip();
  redraw();
});
document.addEventListener("visibilitychange", () => (document.hidden ? leaveTensors() : redraw()));
applyTheme();
redraw();
connect();
