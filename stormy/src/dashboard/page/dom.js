// Builds elements. Strings become text nodes, and nothing on the page is parsed as markup.
/* exported html, svg, byId, patch, bar, link */

/** @type {<E extends Element>(element: E, attributes: Attributes, children: Child[]) => E} */
const furnish = (element, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(name, String(value));
  }
  element.append(...children.filter((child) => child !== null));
  return element;
};

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => HTMLElement} */
const html = (tag, attributes, ...children) => furnish(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
const svg = (tag, attributes, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Gives `parent` these children while keeping the nodes that it can, so that selections, focus and
 * scroll positions outlive a redraw.
 * @param {Element} parent
 * @param {Child[]} children
 */
function patch(parent, children) {
  const wanted = children.filter((it) => it !== null).map((it) => (typeof it === "string" ? new Text(it) : it));
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, at) => {
    const old = present[at];
    if (old === undefined) {
      parent.append(node);
    } else if (old instanceof Element && node instanceof Element && old.tagName === node.tagName) {
      old.getAttributeNames().forEach((name) => node.hasAttribute(name) || old.removeAttribute(name));
      for (const { name, value } of node.attributes) {
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      patch(old, [...node.childNodes]);
    } else if (!old.isEqualNode(node)) {
      old.replaceWith(node);
    }
  });
}

/** @type {(share: number, tone: string, width?: number, place?: Attributes) => SVGElement} */
const bar = (share, tone, width = 56, place = {}) =>
  svg(
    "svg",
    { class: `bar ${tone}`, width, height: 6, ...place },
    svg("rect", { class: "track", width, height: 6, rx: 3 }),
    svg("rect", { class: "fill", width: (width * share).toFixed(1), height: 6, rx: 3 }),
  );

/** @param {string} component */
const link = (component) => html("a", { href: `#${component}` }, component);
