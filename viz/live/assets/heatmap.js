// A matrix in colour, with a diverging scale about zero.

import { el, hover } from "./dom.js";
import { exact, extent, format, infinityColour, nanColour, prepare } from "./paint.js";

const stops = [
  [0x1c, 0x56, 0xa8],
  [0x74, 0xaa, 0xdc],
  [0xf1, 0xf1, 0xf1],
  [0xee, 0x94, 0x78],
  [0xb5, 0x24, 0x30],
];
const levels = Array.from({ length: 129 }, (_, level) => {
  const i = Math.min(level >> 5, 3);
  return `rgb(${stops[i].map((from, channel) => from + (stops[i + 1][channel] - from) * (level / 32 - i))})`;
});

/** @param {number} value @param {number} reach */
function colourOf(value, reach) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? nanColour : infinityColour;
  return levels[Math.round(64 + 64 * (value / reach))];
}

export class Heatmap {
  element = el("canvas");
  /** @type {(pointer: {x: number, y: number}) => (Node | string)[] | undefined} */
  #describe = () => undefined;
  #refreshTooltip = hover(this.element, (pointer) => (pointer ? this.#describe(pointer) : undefined));

  /** Draws a view that has two axes. @param {View} view */
  update({ values: sent, integers, axes = [], origin = [], summary }) {
    const canvas = this.element;
    const { pen, width, height, theme } = prepare(canvas);
    const values = sent.map(Number);
    const [rows, columns] = axes;
    const reach = Math.max(...(extent(values) ?? [0]).map(Math.abs)) || 1;
    const [left, top, keyWidth] = [48, 20, 90];
    const [mostAcross, mostDown] = [(width - left - keyWidth) / columns.count, (height - top) / rows.count];
    // Cells are square, unless that would leave a sliver or no room for their numbers.
    const side = Math.min(mostAcross, mostDown, 56);
    const across = Math.min(Math.max(side, 60 / columns.count, mostAcross >= 56 && side >= 16 ? 56 : 0), mostAcross);
    const down = Math.min(Math.max(side, 40 / rows.count), mostDown);
    const x = (/** @type {number} */ column) => Math.round(left + column * across);
    const y = (/** @type {number} */ row) => Math.round(top + row * down);
    const place = (/** @type {typeof rows} */ axis, /** @type {number} */ i) => origin[axis.of] + i * axis.step;

    pen.textAlign = "center";
    values.forEach((value, i) => {
      const [row, column] = [Math.floor(i / columns.count), i % columns.count];
      pen.fillStyle = colourOf(value, reach);
      pen.fillRect(x(column), y(row), x(column + 1) - x(column), y(row + 1) - y(row));
      if (across >= 48 && down >= 16) {
        pen.fillStyle = Number.isFinite(value) && Math.abs(value) > 0.7 * reach ? "#fff" : "#1d232c";
        pen.fillText(format(value, 3), x(column + 0.5), y(row + 0.5), across - 4);
      }
    });

    pen.fillStyle = theme.faint;
    for (let i = 0; i < columns.count; i += Math.ceil(48 / across)) pen.fillText(format(place(columns, i)), x(i + 0.5), top - 10);
    pen.textAlign = "right";
    for (let i = 0; i < rows.count; i += Math.ceil(28 / down)) pen.fillText(format(place(rows, i)), left - 6, y(i + 0.5), left - 6);
    pen.textAlign = "left";
    const key = x(columns.count) + 16;
    [reach, 0, -reach].forEach((value, i) => pen.fillText(format(value, 3), key + 16, top + 64 * i));
    levels.forEach((colour, level) => {
      pen.fillStyle = colour;
      pen.fillRect(key, top + 128 - level, 10, 1);
    });

    canvas.role = "img";
    canvas.ariaLabel = `Heatmap of ${summary}`;
    this.#describe = (pointer) => {
      const [row, column] = [Math.floor((pointer.y - top) / down), Math.floor((pointer.x - left) / across)];
      if (row < 0 || row >= rows.count || column < 0 || column >= columns.count) return undefined;
      const index = origin.with(rows.of, place(rows, row)).with(columns.of, place(columns, column));
      const i = row * columns.count + column;
      return [`[${index.join(", ")}] `, el("b", "", integers?.[i] ?? exact(values[i]))];
    };
    this.#refreshTooltip();
  }
}
