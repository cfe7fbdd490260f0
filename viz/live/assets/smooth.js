// Smoothing without lag. Smooth, in viz/internal/history, is the same and explains it.

const fewestSmoothed = 3;
const medianReach = 25;

/**
 * Returns the trend of a series, for drawing at its centers.
 * @param {{centers: number[], means: number[], counts: number[]}} series
 * @param {number} share how far a window reaches each way, as a share of its step
 */
export function smooth({ centers, means, counts }, share) {
  return means.map((own, i) => {
    /** Gathers the window's finite values in one direction. @param {number} direction */
    const side = (direction) => {
      let [mean, count] = [0, 0];
      const nearest = [];
      for (let j = i + direction; direction * (centers[j] - centers[i]) <= share * centers[i]; j += direction) {
        if (counts[j] === 0) continue;
        count += counts[j];
        mean = mean * (1 - counts[j] / count) + means[j] * (counts[j] / count);
        if (nearest.length < medianReach) nearest.push(means[j]);
      }
      return { mean, count, nearest };
    };
    const [before, after] = [side(-1), side(1)];
    if (counts[i] === 0 || before.count < fewestSmoothed || after.count === 0) return own;
    const reach = Math.min(before.nearest.length, after.nearest.length);
    const median = new Float64Array([own, ...before.nearest.slice(0, reach), ...after.nearest.slice(0, reach)]).sort()[reach];
    return Math.min(Math.max(median, Math.min(before.mean, after.mean)), Math.max(before.mean, after.mean));
  });
}
