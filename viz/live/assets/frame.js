// Redrawing: at once for the user, and at leisure for news, since the browser
// often shares its processors with the training that it shows.

// The page cannot time the painting that follows its drawing, which a small machine feels.
const restFactor = navigator.hardwareConcurrency > 4 ? 40 : 250;
const longestRest = 2000;

let draw = () => {};
let due = false;
let restedAt = 0;
let timer = 0;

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

/** Redraws after a rest in proportion to the last drawing's cost, and after the messages that come together. */
export function redrawSoon() {
  timer ||= setTimeout(redraw, Math.max(restedAt - performance.now(), 30));
}
