// What all drawings share: colours, numbers, axes and canvases.

// The colours are those of viz's own figures.
const palette = ["#3b82d6", "#d9820f", "#22a06b", "#e0474c", "#9468d8", "#1aa3b8", "#d6609f", "#8f9a1e"];
export const nanColour = "#e020e0";
export const infinityColour = "#f5c400";

/** Beyond the palette, hues turn by the golden angle, so that none comes twice. @param {number} index */
export function seriesColour(index) {
  return palette[index] ?? `oklch(${[0.56, 0.66, 0.74][index % 3]} 0.15 ${(index * 137.508) % 360})`;
}

/** Many layers get a ramp by depth. @param {number} index @param {number} count */
export function layerColour(index, count) {
  return count <= palette.length ? palette[index] : `hsl(${265 - (235 * index) / (count - 1)} 62% 54%)`;
}

/** @param {number} value @param {number} [digits] */
export function format(value, digits = 4) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e10) return (value + 0).toLocaleString("en");
  const rounded = Number(value.toPrecision(digits));
  return size < 1e-3 || size >= 1e7 ? rounded.toExponential().replace("e+", "e") : String(rounded);
}

/** Gives all of a value's digits. @param {number} value */
export function exact(value) {
  if (Number.isSafeInteger(value)) return (value + 0).toLocaleString("en");
  return Number.isFinite(value) ? String(value).replace("e+", "e") : format(value);
}

/** @typedef {[number, number]} Range */

/** Returns the range of the finite values, or null. @param {number[]} values @returns {Range | null} */
export function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : null;
}

/** A Scale maps values to pixels. */
export class Scale {
  /** @param {Range | null} range @param {Range} pixels @param {boolean} [log] */
  constructor(range, pixels, log = false) {
    let [low, high] = range ? range.map((v) => (log ? Math.log10(v) : v)) : [0, 1];
    if (high - low <= Math.abs(low) * 1e-12) {
      const room = Math.abs(low) / 10 || 1;
      [low, high] = [low - room, high + room];
    }
    this.low = low;
    this.high = high;
    this.pixels = pixels;
    this.log = log;
  }

  /** It is not finite for a value that has no place. @param {number} value */
  at(value) {
    const start = this.pixels[0];
    const v = this.log ? Math.log10(value) : value;
    return start + (this.pixels[1] - start) * ((v / 2 - this.low / 2) / (this.high / 2 - this.low / 2));
  }

  /** The inverse of at. @param {number} pixel */
  valueAt(pixel) {
    const [start, end] = this.pixels;
    const share = (pixel - start) / (end - start);
    const v = this.low * (1 - share) + this.high * share;
    return this.log ? 10 ** v : v;
  }

  /** Returns the values between two pixels, as far as the scale goes, or null if there are none. @param {Range} pixels @returns {Range | null} */
  rangeAt(pixels) {
    const [a, b] = pixels.map((pixel) => this.valueAt(Math.min(Math.max(pixel, Math.min(...this.pixels)), Math.max(...this.pixels))));
    return a === b ? null : [Math.min(a, b), Math.max(a, b)];
  }

  /** Returns round values that are about spacing pixels apart. @param {number} spacing @param {boolean} [whole] */
  ticks(spacing, whole = false) {
    const count = Math.max(Math.abs(this.pixels[1] - this.pixels[0]) / spacing, 1.5);
    const { low, high } = this;
    if (!this.log) return roundValues(low, high, count, whole);
    if (high - low < 0.8) return roundValues(10 ** low, 10 ** high, count, false);
    if (high - low > 2.2) return roundValues(low, high, count, true).map((power) => Number(`1e${power}`));
    const powers = [0, 1, 2, 3].map((i) => Math.floor(low) + i);
    const values = powers.flatMap((power) => (high - low < 1.4 ? [1, 2, 5] : [1, 3]).map((digit) => Number(`${digit}e${power}`)));
    return values.filter((value) => value >= 10 ** low && value <= 10 ** high);
  }
}

/** @param {number} low @param {number} high @param {number} count @param {boolean} whole */
function roundValues(low, high, count, whole) {
  const rough = Math.max(high / count - low / count, whole ? 1 : 0);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((digit) => digit * unit * 1.25 >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 100) || 0;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

/** Clears a canvas, matches it to the screen's pixels, and returns what it takes to draw. @param {HTMLCanvasElement} canvas */
export function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(canvas);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  const [card, line, faint, tint] = ["--card", "--line", "--faint", "--tint"].map((name) => style.getPropertyValue(name));
  return { pen, width, height, theme: { card, line, faint, tint } };
}
