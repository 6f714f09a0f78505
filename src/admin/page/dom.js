// Builds elements from text, never from markup, and updates the page without disturbing its reader.

const SVG_TAGS = new Set(["svg", "g", "rect", "path", "title"]);
const HANDLERS = ["onclick", "onsubmit", "oninput", "onchange"];
// What could hide text, or turn it around.
const HIDDEN = /([^\P{Cc}\n\t]|[\p{Cf}\p{Zl}\p{Zp}\p{Cs}\p{Default_Ignorable_Code_Point}])/u;
const MAX_MARKED = 500;

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (key === "key") element.dataset.key = value;
    else if (value || value === 0) element.setAttribute(key, value === true ? "" : value);
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

function nodes(children) {
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  return shown.flatMap((child) => (child instanceof Node ? child : spelledOut(String(child))));
}

function spelledOut(text) {
  const spell = (hidden) => `U+${hidden.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  const parts = text.split(HIDDEN);
  if (parts.length > 2 * MAX_MARKED) {
    return new Text(parts.map((part, at) => (at % 2 ? `[${spell(part)}]` : part)).join(""));
  }
  return parts.map((part, at) => (at % 2 ? h("mark", {}, spell(part)) : new Text(part)));
}

// Keeps each element that is still wanted, and with it the focus, a selection and what was typed.
export function patch(parent, ...children) {
  update(parent, nodes(children));
}

function update(parent, wanted) {
  const identify = (node, counts) => {
    const kind = `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0]}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return `${counts.get(kind)} ${kind}`;
  };
  const [before, after] = [new Map(), new Map()];
  const spare = new Map([...parent.childNodes].map((node) => [identify(node, before), node]));
  const result = wanted.map((node) => {
    const identity = identify(node, after);
    const kept = spare.get(identity);
    spare.delete(identity);
    return kept ? adopt(kept, node) : node;
  });
  spare.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of result) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function adopt(kept, node) {
  if (kept instanceof Text) {
    if (kept.data !== node.data) kept.data = node.data;
    return kept;
  }
  for (const name of kept.getAttributeNames()) {
    if (!node.hasAttribute(name) && name !== "open") kept.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  for (const handler of HANDLERS) kept[handler] = node[handler];
  update(kept, [...node.childNodes]);
  return kept;
}
