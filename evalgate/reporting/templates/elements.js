"use strict";

// Strings become text nodes here, so nothing from a case or a model is ever parsed as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}
const el = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);
const figure = (value) => (value == null ? "–" : value.toFixed(3));
const number = (value) => value.toLocaleString("en");
const titled = (title, ...content) => el("div", {}, el("h3", {}, title), content);
const block = (...content) => el("pre", { tabindex: 0 }, content);
const badge = (kind, text) => el("span", { class: `badge ${kind}` }, text);
const sides = (...columns) => el("div", { class: "sides" }, columns);
const folded = (title, ...content) => el("details", {}, el("summary", {}, title), content);

function table(headings, rows) {
  const head = el(
    "tr",
    {},
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  const body = rows.map((cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el("td", {}, cell)),
    ),
  );
  return el("div", { class: "scroll" }, el("table", {}, head, body));
}

function button(text, onClick, attributes = {}) {
  const node = el("button", { type: "button", ...attributes }, text);
  node.addEventListener("click", onClick);
  return node;
}

const leftOut = (more, what, file) =>
  more > 0 && el("p", { class: "quiet" }, `… and ${number(more)} more ${what}, in ${file}.`);
