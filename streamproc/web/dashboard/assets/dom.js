// Builds elements. Strings always become text nodes, so an id or a cell can never become markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `el("a.button", { href }, "text")`. `style` is an object, and `onclick` and its kin are listeners. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Give an element new children. Unchanged ones stay, with their selection, and a link keeps the focus. */
export function fill(parent, ...children) {
  const fresh = [...el("div", {}, children).childNodes];
  const old = parent.childNodes;
  if (fresh.length === old.length && fresh.every((node, index) => node.isEqualNode(old[index]))) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.href;
  parent.replaceChildren(...fresh);
  if (focused) {
    const links = [...parent.querySelectorAll("a")];
    (links.find((link) => link.href === focused) ?? links[0])?.focus({ preventScroll: true });
  }
}

/** Our own text, with Π_max typeset. */
export function typeset(text) {
  const pieces = text.split(/(?<=Π)_(max)/);
  return el(
    "span",
    {},
    pieces.map((piece, index) => (index % 2 ? el("sub", {}, piece) : piece)),
  );
}
