// The frame of the dashboard: its pages, its theme and its connection.

import { byId, hideTooltip } from "./dom.js";
import { redraw, setDrawing } from "./frame.js";
import { drawHistograms } from "./histograms.js";
import { gallery } from "./pictures.js";
import { drawRuns } from "./runs.js";
import { connect, store } from "./store.js";
import { drawTensors, leaveTensors } from "./tensors.js";
import { drawTraining } from "./training.js";

/** Each page draws itself, and reports whether it has anything. */
const pages = new Map([
  ["training", drawTraining],
  ["histograms", drawHistograms],
  ["figures", gallery("figures", store.figures)],
  ["tape", gallery("tape-picture", store.tapes)],
  ["tensors", drawTensors],
]);

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let theme = "";

function applyTheme() {
  document.documentElement.dataset.theme = theme || (prefersDark.matches ? "dark" : "light");
}

setDrawing(() => {
  applyTheme();
  const current = pages.has(location.hash.slice(1)) ? location.hash.slice(1) : "training";
  const status = byId("status");
  const state = store.connected ? "live" : "disconnected";
  if (status.className !== state) status.className = status.textContent = state;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = String(link.getAttribute("href") === `#${current}`);
  for (const name of pages.keys()) byId(`${name}-page`).hidden = name !== current;
  byId("run-panel").hidden = current !== "training" && current !== "histograms";
  byId("curve-controls").hidden = current !== "training";
  byId("tensor-panel").hidden = current !== "tensors";
  if (current !== "tensors") leaveTensors();
  drawRuns();
  const hasContent = pages.get(current)?.();
  byId(`${current}-page`).querySelector(".empty")?.toggleAttribute("hidden", hasContent);
});

byId("theme").onclick = () => {
  theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  redraw();
};
prefersDark.onchange = redraw;
addEventListener("resize", redraw);
addEventListener("hashchange", () => {
  hideTooltip();
  redraw();
});
document.addEventListener("visibilitychange", () => (document.hidden ? leaveTensors() : redraw()));
applyTheme();
connect();
