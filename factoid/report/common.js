
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 200;
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

// Children go in through append(), which makes text nodes of strings.
function make(tag, attributes = {}, ...children) {
  const svg = ["svg", "g", "rect", "text", "path", "circle", "title"].includes(tag);
  const node = svg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Only a page of rows is in the document at first, however many there are.
function table(headings, rows, cells) {
  const body = make("tbody");
  const more = make("button", {}, "Show more");
  const status = make("span", { class: "quiet status" });
  const extend = () => {
    for (const row of rows.slice(body.rows.length, body.rows.length + PAGE)) {
      body.append(make("tr", {}, ...cells(row).map((cell) => make("td", {}, cell ?? ""))));
    }
    more.hidden = body.rows.length === rows.length;
    status.textContent = more.hidden && rows.length ? "" : `${count(body.rows.length)} of ${count(rows.length)} shown `;
  };
  more.addEventListener("click", extend);
  extend();
  const head = make("thead", {}, make("tr", {}, ...headings.map((heading) => make("th", {}, heading))));
  return make("div", {}, make("table", {}, head, body), make("p", {}, status, more));
}

function card(title, headings, rows, cells) {
  if (rows.length) byId("cards").append(make("section", {}, make("h2", {}, title), table(headings, rows, cells)));
}

