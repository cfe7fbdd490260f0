// Building the page. Strings become text nodes, so no name can turn into markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {...(Node | string)} children
 */
export function el(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** Changes an element only if it must, which keeps a selection and spares a layout. @param {HTMLElement} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** A name that may be cut short, and is whole under the pointer. @param {string} text */
export function label(text) {
  return Object.assign(el("span", "name", text), { title: text });
}

/** A line of a legend or a tooltip. @param {string} colour @param {string} name @param {string} value */
export function entry(colour, name, value) {
  const line = el("div", "entry", el("span", "swatch"), label(name), el("b", "", value));
  line.style.setProperty("--colour", colour);
  return line;
}

/**
 * Widgets keeps one widget for each key in a container. They survive updates, and
 * so do the focus, a drag and a scroll position.
 * @template {{element: HTMLElement}} Widget
 */
export class Widgets {
  /** @type {Map<string, Widget>} */
  #byKey = new Map();

  /** @param {HTMLElement} container @param {(key: string) => Widget} make */
  constructor(container, make) {
    this.container = container;
    this.make = make;
  }

  /** Shows just these keys' widgets, and returns them in order. @param {string[]} keys */
  show(keys) {
    const wanted = new Map(keys.map((key) => [key, this.#byKey.get(key) ?? this.make(key)]));
    for (const [key, widget] of this.#byKey) {
      if (!wanted.has(key)) widget.element.remove();
    }
    this.#byKey = wanted;
    const widgets = [...wanted.values()];
    let present = this.container.firstElementChild;
    for (const { element } of widgets) {
      if (present === element) present = present.nextElementSibling;
      else this.container.insertBefore(element, present);
    }
    return widgets;
  }
}

/** Shows lines beside the pointer. @param {MouseEvent} event @param {(Node | string)[]} lines */
export function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines);
  tooltip.hidden = false;
  tooltip.style.left = "0"; // where it has its full width
  const fits = event.clientX + 16 + tooltip.offsetWidth < innerWidth;
  tooltip.style.left = `${Math.max(fits ? event.clientX + 16 : event.clientX - 16 - tooltip.offsetWidth, 4)}px`;
  tooltip.style.top = `${Math.max(Math.min(event.clientY + 12, innerHeight - tooltip.offsetHeight - 8), 4)}px`;
}

/**
 * Has describe answer the pointer over a canvas, and returns a function that asks it again, for when the data changes.
 * @param {HTMLCanvasElement} canvas @param {(pointer: {x: number, y: number} | null) => (Node | string)[] | undefined} describe
 */
export function hover(canvas, describe) {
  /** @type {{x: number, y: number, event: PointerEvent} | null} */
  let pointer = null;
  const refresh = () => {
    const lines = describe(pointer);
    if (pointer && lines) showTooltip(pointer.event, lines);
    else if (pointer) hideTooltip();
  };
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    pointer = { x: event.offsetX, y: event.offsetY, event };
    refresh();
  };
  canvas.onpointerleave = () => {
    pointer = null;
    hideTooltip();
    refresh();
  };
  return refresh;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
