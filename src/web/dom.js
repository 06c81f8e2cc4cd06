// Making elements. Text only ever goes in as text, so no name from a trace can become markup.
/* exported element, svgElement, button, findElement, fitCanvas, Tooltip, makePressable */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
function button(className, action, ...children) {
  const made = element("button", className, ...children);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/**
 * Lets a click, Enter or Space act on an element that cannot be a button.
 * @param {HTMLElement | SVGElement} target
 * @param {() => void} action
 */
function makePressable(target, action) {
  target.tabIndex = 0;
  target.classList.add("pressable");
  target.addEventListener("click", action);
  target.addEventListener("keydown", (event) => {
    if (!(event instanceof KeyboardEvent) || (event.key !== "Enter" && event.key !== " ")) return;
    event.preventDefault();
    action();
  });
}

/**
 * An element that the document is known to have.
 * @param {string} selector
 */
function findElement(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * Clears a canvas, and makes it sharp at a size in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function fitCanvas(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  if (canvas.width !== Math.round(width * ratio) || canvas.height !== Math.round(height * ratio)) {
    canvas.width = Math.round(width * ratio);
    canvas.height = Math.round(height * ratio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `11.5px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

class Tooltip {
  constructor() {
    this.element = element("div", "tooltip");
    this.hide();
    document.body.append(this.element);
  }

  /**
   * @param {MouseEvent} event
   * @param {string} figure
   * @param {string} text
   */
  show(event, figure, text) {
    const gap = 14;
    const { style } = this.element;
    this.element.replaceChildren(element("b", "", figure), " ", text);
    this.element.hidden = false;
    const { offsetWidth, offsetHeight } = this.element;
    const fitsBelow = event.clientY + gap + offsetHeight < window.innerHeight;
    style.left = `${Math.max(Math.min(event.clientX + gap, window.innerWidth - offsetWidth - gap), 0)}px`;
    style.top = `${event.clientY + (fitsBelow ? gap : -gap - offsetHeight)}px`;
  }

  hide() {
    this.element.hidden = true;
  }
}
