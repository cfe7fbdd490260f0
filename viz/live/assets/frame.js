// Redrawing, at most once a frame however much has changed.

let draw = () => {};
let due = false;

/** @param {() => void} drawPage */
export function setDrawing(drawPage) {
  draw = drawPage;
}

export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    draw();
  });
}
