// The tensors page: a list, and a slice of the chosen one, which the server keeps current.

import { Chart } from "./chart.js";
import { choices } from "./choices.js";
import { ask } from "./connection.js";
import { Widgets, byId, el, inputById, label } from "./dom.js";
import { redraw } from "./frame.js";
import { Heatmap } from "./heatmap.js";
import { seriesColour } from "./paint.js";
import { store } from "./store.js";

const filter = inputById("tensor-filter");
const slice = inputById("slice");
filter.value = choices.tensor.filter;
filter.oninput = slice.oninput = redraw;

let chosen = "";
/** @type {import("./paint.js").Range | null} */
let zoom = null;
const heatmap = new Heatmap();
const chart = new Chart("values", setZoom, { across: "index" });

/** @param {import("./paint.js").Range | null} range */
function setZoom(range) {
  zoom = range;
  redraw();
}

/** Starts at a slice or else the first matrix, with a slider for each axis before that. @param {Listed} tensor */
function choose({ name, shape }, start = "") {
  chosen = name;
  const leading = shape.slice(0, -2);
  const sliders = leading.map((length, axis) => Object.assign(el("input"), { type: "range", min: "0", max: String(length - 1), value: String(parseInt(start.split(",")[axis]) || 0) }));
  const slide = () => {
    slice.value = shape.map((_, axis) => sliders[axis]?.value ?? ":").join(", ");
    setZoom(null);
  };
  for (const slider of sliders) slider.oninput = slide;
  byId("sliders").replaceChildren(...sliders.map((slider, axis) => el("label", "", `axis ${axis}`, slider)));
  byId("viewer-name").textContent = name;
  slide();
  if (start) slice.value = start;
}

// A key is a heading, or all that is listed of a tensor.
const list = new Widgets(byId("tensor-list"), (key) => {
  /** @type {string | Listed} */
  const item = JSON.parse(key);
  if (typeof item === "string") return { element: /** @type {HTMLElement} */ (el("h2", "", item)), name: "" };
  const element = el("button", "item", label(item.name), el("span", "hint", item.shape.join("×") || "scalar"));
  element.title = `${item.dtype} on ${item.device}`;
  element.onclick = () => choose(item);
  return { element, name: item.name };
});

function drawList() {
  const matches = store.tensors.filter(({ name }) => name.toLowerCase().includes(filter.value.toLowerCase()));
  const items = matches.flatMap((tensor, i) => (tensor.group === matches[i - 1]?.group ? [tensor] : [tensor.group, tensor]));
  for (const { element, name } of list.show(items.map((item) => JSON.stringify(item)))) {
    element.classList.toggle("chosen", name === chosen);
  }
}

/** @param {View} view */
function drawView(view) {
  const summary = byId("viewer-summary");
  summary.textContent = view.error ?? view.summary;
  summary.classList.toggle("error", Boolean(view.error));
  byId("viewer-note").textContent = view.note;
  const body = byId("viewer-body");
  const show = (/** @type {HTMLElement} */ element) => body.firstChild === element || body.replaceChildren(element);
  const { axes = [], origin = [] } = view;
  if (axes.length === 2) {
    show(heatmap.element);
    heatmap.update(view);
  } else if (axes.length === 1) {
    const xs = view.values.map((_, i) => origin[axes[0].of] + i * axes[0].step);
    show(chart.element);
    chart.update([{ name: view.name, colour: seriesColour(0), xs, ys: view.values.map(Number), texts: view.integers }], zoom);
  } else {
    show(el("pre", "", view.text));
  }
}

/** Stops the server from reading tensors that nobody sees. */
export function leaveTensors() {
  ask({ open: false, name: "", slice: "" });
}

/** Draws the page, and reports whether it has anything. */
export function drawTensors() {
  const any = store.tensors.length > 0;
  if (any && !store.tensors.some(({ name }) => name === chosen)) {
    const saved = store.tensors.find(({ name }) => name === choices.tensor.name);
    choose(saved ?? store.tensors[0], saved && choices.tensor.slice);
  }
  if (any) choices.tensor = { name: chosen, slice: slice.value, filter: filter.value };
  ask({ open: true, name: chosen, slice: slice.value });
  byId("viewer").hidden = !any;
  drawList();
  if (store.view?.name === chosen) {
    drawView(store.view);
  } else {
    for (const id of ["viewer-summary", "viewer-body", "viewer-note"]) byId(id).replaceChildren();
  }
  return any;
}
