// Redrawing: at once for the user, and at leisure for news, since the browser
// often shares its processors with the training that it shows.

// The page cannot time the painting that follows its drawing, which a small machine feels.
const restFactor = navigator.hardwareConcurrency > 4 ? 40 : 250;
const longestRest = 2000;
// The answer to a click or a zoom comes as many messages, which are drawn together after so many milliseconds.
const shortestRest = 30;

let draw = () => {};
let due = false;
let restedAt = 0;
let timer = 0;
let timerEnds = 0;

/** @param {() => void} drawPage */
export function setDrawing(drawPage) {
  draw = drawPage;
}

/** Redraws in the next frame. */
export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    const start = performance.now();
    clearTimeout(timer);
    timer = 0;
    due = false;
    draw();
    // A timer runs after the frame is painted, so that counts too.
    setTimeout(() => (restedAt = start + Math.min(restFactor * (performance.now() - start), longestRest)));
  });
}

/** Redraws after a rest in proportion to the last drawing's cost, unless the user is waiting. @param {boolean} awaited */
export function redrawSoon(awaited) {
  const now = performance.now();
  const ends = Math.max(awaited ? 0 : restedAt, now + shortestRest);
  if (timer && timerEnds <= ends) return;
  clearTimeout(timer);
  timer = setTimeout(redraw, ends - now);
  timerEnds = ends;
}
