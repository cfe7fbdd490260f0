// The pages of figures and of the tape. An SVG is shown as an image, in which no script runs.

import { Widgets, byId, el, label } from "./dom.js";

/** Returns a picture as a URL, or "" if it was too large. @param {Picture} picture */
export function sourceOf({ svg, png }) {
  if (svg) return `data:image/svg+xml,${encodeURIComponent(svg)}`;
  return png ? `data:image/png;base64,${png}` : "";
}

/** @param {Picture} picture */
function content(picture) {
  const source = sourceOf(picture);
  if (!source) return el("p", "hint", "This picture is too large for the dashboard.");
  const image = Object.assign(el("img", picture.svg ? "" : "pixels"), { alt: picture.title, src: source });
  image.onclick = () => image.classList.toggle("full");
  return image;
}

/**
 * Returns a function that draws some pictures, newest first, and reports whether there are any.
 * @param {string} id @param {Map<string, Picture>} pictures
 */
export function gallery(id, pictures) {
  const cards = new Widgets(byId(id), (key) => {
    const picture = pictures.get(key) ?? { title: "" };
    return { element: el("article", "card picture", el("h3", "", label(picture.title || "Figure")), el("div", "", content(picture))) };
  });
  return () => cards.show([...pictures.keys()].reverse()).length > 0;
}
