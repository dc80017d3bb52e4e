// The elements that all pages are built from.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 200;
const CARD_ROWS = 12;
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const joined = (items, separator) => items.flatMap((item, index) => (index ? [separator, item] : [item]));

// Children go in through append(), which makes text nodes of strings.
function make(tag, attributes = {}, ...children) {
  const svg = ["svg", "text", "path", "circle", "title"].includes(tag);
  const node = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// A long name or product may be broken between its parts, and so is seldom broken within one.
function breakable(content) {
  if (typeof content !== "string" || content.length < 12) return [content];
  const parts = content.split(/(?<=\w[/*~]|\)\*)/).flatMap((part) => (/\S{28}/.test(part) ? part.split(/(?<=[._])(?=[a-z])/i) : [part]));
  return parts.flatMap((part, index) => (index ? [make("wbr"), part] : [part]));
}

const prose = (text, tone = "") => make("span", { class: `prose ${tone}` }, ...breakable(text));

function link(content, title, action, kind = "") {
  const button = make("button", { class: `link ${kind}`, title }, ...breakable(content));
  button.addEventListener("click", () => action(button));
  return button;
}

// Only the first rows are in the document until more are asked for, however many there are.
function table(headings, rows, cells, first = PAGE) {
  const body = make("tbody");
  const more = make("button", {}, "Show more");
  const status = make("span", { class: "quiet" });
  const footer = make("p", {}, status, more);
  const cell = (content, column) =>
    make("td", { "data-label": headings[column] }, ...[content ?? []].flat().filter((part) => part !== "").flatMap(breakable));
  const extend = (number) => {
    const shown = body.rows.length;
    body.append(...rows.slice(shown, shown + number).map((row) => make("tr", { tabindex: -1 }, ...cells(row).map(cell))));
    status.textContent = `${count(body.rows.length)} of ${count(rows.length)} shown `;
    footer.hidden = body.rows.length === rows.length;
    return body.rows[shown];
  };
  more.addEventListener("click", () => extend(PAGE).focus());
  extend(first);
  const head = make("thead", {}, make("tr", {}, ...headings.map((heading) => make("th", { scope: "col" }, heading))));
  return make("div", { class: "rows", "data-columns": headings.length }, make("table", {}, head, body), footer);
}

function section(title, ...content) {
  const id = title.toLowerCase().replaceAll(" ", "-");
  return byId("cards").appendChild(make("section", { id }, make("h2", { tabindex: -1 }, title), ...content));
}

function card(title, headings, rows, cells) {
  if (rows.length) section(title, table(headings, rows, cells, CARD_ROWS));
}
