// The controls that the program has declared, and the pictures that follow them.

import { connection, setControl } from "./connection.js";
import { Widgets, byId, el, label, setText } from "./dom.js";
import { redraw } from "./frame.js";
import { format } from "./paint.js";
import { sourceOf } from "./pictures.js";
import { store } from "./store.js";

// For so many milliseconds after the user has moved a control, the server's echoes of older values are ignored.
const echoTime = 500;
// A text's every character may take six bytes of a message.
const longestText = 2000;

/**
 * @typedef {object} Input
 * @property {HTMLElement[]} parts
 * @property {(value: Control["value"]) => void} show
 * @typedef {(value: Control["value"]) => void} Setter
 */

/** @param {Control} control @param {Setter} set @returns {Input} */
function slider({ kind, min, max, step }, set) {
  const isLog = kind === "logSlider";
  const position = (/** @type {number} */ value) => String(isLog ? Math.log10(value) : value);
  const steps = kind === "intSlider" ? step || 1 : (!isLog && step) || "any";
  const input = Object.assign(el("input"), { type: "range", min: position(min), max: position(max), step: String(steps) });
  const output = el("output");
  input.oninput = () => {
    const value = Math.min(Math.max(isLog ? Number((10 ** input.valueAsNumber).toPrecision(3)) : input.valueAsNumber, min), max);
    output.value = format(value);
    set(value);
  };
  return {
    parts: [input, output],
    show(value) {
      input.value = position(Number(value));
      output.value = format(Number(value));
    },
  };
}

/** @param {Control} control @param {Setter} set @returns {Input} */
function inputOf(control, set) {
  switch (control.kind) {
    case "dropdown": {
      const select = el("select", "", ...(control.choices ?? []).map((choice) => new Option(choice, choice)));
      select.oninput = () => set(select.value);
      return { parts: [select], show: (value) => (select.value = String(value)) };
    }
    case "checkbox": {
      const box = Object.assign(el("input"), { type: "checkbox" });
      box.oninput = () => set(box.checked);
      return { parts: [box], show: (value) => (box.checked = Boolean(value)) };
    }
    case "text": {
      const box = Object.assign(el("input"), { type: "text", maxLength: longestText });
      box.oninput = () => box.value.length <= longestText && set(box.value);
      return { parts: [box], show: (value) => box.value === value || (box.value = String(value)) };
    }
    case "button": {
      const button = el("button", "", control.name);
      button.onclick = () => set(true);
      return { parts: [button], show() {} };
    }
    default:
      return slider(control, set);
  }
}

/** @param {Control} control */
function controlRow(control) {
  let resting = 0;
  const { parts, show } = inputOf(control, (value) => {
    clearTimeout(resting);
    resting = setTimeout(() => {
      resting = 0;
      redraw();
    }, echoTime);
    setControl(control.id, value);
  });
  const element = control.kind === "button" ? el("div", "control", ...parts) : el("label", "control", label(control.name), ...parts);
  return { element, show: (/** @type {Control["value"]} */ value) => resting || show(value) };
}

/** @param {Panel} panel */
function panelCard(panel) {
  const rows = panel.controls.map(controlRow);
  const fields = el("fieldset", "", ...rows.map((row) => row.element));
  const [image, text] = [el("img"), el("pre")];
  /** @type {Drawing | undefined} */
  let drawn;
  image.hidden = text.hidden = true;
  image.alt = `The picture that follows ${panel.controls.map((control) => control.name).join(", ")}`;
  return {
    element: el("article", "card panel", fields, image, text),
    /** @param {Panel} panel */
    update({ controls, drawing }) {
      fields.disabled = connection.state !== "live";
      controls.forEach((control, i) => rows[i].show(control.value));
      if (!drawing || drawing === drawn) return;
      drawn = drawing;
      const source = sourceOf(drawing);
      [image.hidden, text.hidden] = [!source, Boolean(source)];
      if (source) image.src = source;
      else setText(text, drawing.text);
    },
  };
}

/** Returns a function that draws some panels, newest first, and reports whether there are any. @param {string} id @param {() => Panel[]} list */
function panelList(id, list) {
  const cards = new Widgets(byId(id), (key) => panelCard(/** @type {Panel} */ (store.panels.get(key))));
  return () => {
    const panels = list().reverse();
    cards.show(panels.map((panel) => panel.id)).forEach((card, i) => card.update(panels[i]));
    return panels.length > 0;
  };
}

/** Draws the panels of viz.Interact. */
export const drawInteractive = panelList("interactive", () => [...store.panels.values()].filter((panel) => panel.drawing));

/** Draws the controls that a running loop reads. A line that is entered again at the prompt declares the same ones anew. */
export const drawControls = panelList("controls", () => {
  const bare = [...store.panels.values()].filter((panel) => !panel.drawing);
  return [...new Map(bare.map((panel) => [JSON.stringify(panel.controls.map(({ kind, name }) => [kind, name])), panel])).values()];
});
