// Lines on a chart: finding their points, fitting a range to them, and drawing them.

import { extent, nanColour } from "./paint.js";

/**
 * @typedef {import("./paint.js").Range} Range
 * @typedef {import("./paint.js").Scale} Scale
 * @typedef {{xs: number[], ys: number[]}} Points the xs are in rising order
 * @typedef {object} LineStyle
 * @property {string} name
 * @property {string} colour
 * @property {() => Points | undefined} [trend] drawn over a faint trace of the values, which are the ones reported
 * @property {string[]} [texts] the values in full, where a number would round them
 * @typedef {Points & LineStyle} Line
 */

// A value is an outlier if it is so many times the size of a typical one.
const outlierFactor = 5;

/** Returns the index of the value closest to x. @param {number[]} xs @param {number} x */
export function nearest(xs, x) {
  let [low, high] = [0, xs.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (xs[middle] < x) low = middle;
    else high = middle;
  }
  return x - xs[low] <= xs[high] - x ? low : high;
}

/** @param {number[]} values @param {number} share */
function quantile(values, share) {
  return new Float64Array(values).sort()[Math.floor(share * (values.length - 1))];
}

/**
 * Returns the size beyond which a value is an outlier. What is typical is the size that the calmer quarter of the
 * lines mostly stay within, or else that at which most lines start, since a loss that falls steeply is no outlier.
 * @param {number[][]} lines finite values, at least one each
 */
function outlierSize(lines) {
  const sizes = lines.map((values) => {
    const stride = Math.ceil(values.length / 200);
    return quantile(values.filter((_, i) => i % stride === 0).map(Math.abs), 0.9);
  });
  return outlierFactor * Math.max(quantile(sizes, 0.25), quantile(lines.map((values) => Math.abs(values[0])), 0.5)) || Infinity;
}

/**
 * Returns the range of the values in view, and how many lines have outliers beyond it.
 * @param {Line[]} lines @param {Range} across @param {{log: boolean, robust: boolean}} look
 */
export function fit(lines, [from, to], { log, robust }) {
  const inView = lines
    .filter(({ xs }) => xs[xs.length - 1] >= from && xs[0] <= to)
    .map(({ xs, ys }) => ys.slice(nearest(xs, from), nearest(xs, to) + 1).filter((value) => Number.isFinite(value) && (!log || value > 0)))
    .filter((values) => values.length > 0);
  const limit = robust && inView.length > 0 ? outlierSize(inView) : Infinity;
  const kept = inView.map((values) => (limit === Infinity ? values : values.filter((value) => Math.abs(value) <= limit)));
  return { range: extent(kept.flatMap((values) => extent(values) ?? [])), cut: kept.filter((values, i) => values.length < inView[i].length).length };
}

/**
 * Joins the points in view, and leaves a gap where one has no place. A long zigzag is slow to stroke, so where there
 * are more points than pixels, each column of pixels gets a bar from its lowest point to its highest.
 * @param {CanvasRenderingContext2D} pen @param {Points} points @param {Scale} x @param {Scale} y
 */
function trace(pen, { xs, ys }, x, y) {
  const far = 1e5; // a canvas drops a path whose pixels overflow
  const first = Math.max(nearest(xs, x.low - 1) - 1, 0);
  const last = Math.min(nearest(xs, x.high + 1) + 1, xs.length - 1);
  const width = pen.lineWidth;
  const isDense = last - first > x.pixels[1] - x.pixels[0];
  let [across, up, top, bottom] = [NaN, NaN, NaN, NaN];
  const endColumn = () => {
    if (isDense) pen.fillRect(Math.floor(across) + 0.5 - width / 2, top - width / 2, width, bottom - top + width);
  };
  pen.beginPath();
  for (let i = first; i <= last; i++) {
    const nextAcross = x.at(xs[i]);
    const nextUp = Number.isFinite(ys[i]) && (!y.log || ys[i] > 0) ? Math.min(Math.max(y.at(ys[i]), -far), far) : NaN;
    const columns = Math.floor(nextAcross) - Math.floor(across);
    const joined = !Number.isNaN(up + nextUp);
    if (joined && (!isDense || columns > 1)) {
      if (isDense) pen.moveTo(across, up);
      pen.lineTo(nextAcross, nextUp);
    } else if (!joined && !isDense) {
      pen.moveTo(nextAcross, nextUp);
    }
    if (!joined || columns > 0) {
      endColumn();
      top = bottom = joined && columns === 1 ? up : nextUp;
    }
    top = Math.min(top, nextUp);
    bottom = Math.max(bottom, nextUp);
    across = nextAcross;
    up = nextUp;
  }
  endColumn();
  pen.stroke();
}

/** @param {CanvasRenderingContext2D} pen @param {Line} line @param {number} i @param {Scale} x @param {Scale} y @param {number} radius */
export function drawDot(pen, { xs, ys, colour }, i, x, y, radius) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x.at(xs[i]), y.at(ys[i]), radius, 0, 2 * Math.PI);
  pen.fill();
}

/** In a crowd, a line is thin and has no faint trace. @param {CanvasRenderingContext2D} pen @param {Line} line @param {Scale} x @param {Scale} y @param {boolean} crowded */
export function drawLine(pen, line, x, y, crowded) {
  const trend = line.trend?.();
  pen.strokeStyle = pen.fillStyle = line.colour;
  if (trend && !crowded) {
    pen.globalAlpha = 0.3;
    pen.lineWidth = 1;
    trace(pen, line, x, y);
    pen.globalAlpha = 1;
  }
  pen.lineWidth = crowded ? 1 : trend ? 2 : 1.5;
  trace(pen, trend ?? line, x, y);
  drawDot(pen, line, line.xs.length - 1, x, y, crowded ? 2 : 3);
  pen.fillStyle = nanColour;
  line.ys.forEach((value, i) => {
    if (!Number.isFinite(value)) pen.fillRect(x.at(line.xs[i]) - 1, 0, 2, 6);
  });
}
