"use strict";
// What both pages use: elements, tables, CSV, and the address.
// Text reaches the page only as text nodes. The content security policy refuses every other way.

const PAGE_ROWS = 100;
const byID = (id) => document.getElementById(id);
const data = JSON.parse(byID("data").textContent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const button = (label, onclick) => element("button", { onclick }, label);
const quiet = (...children) => children.some(Boolean) && element("div", { className: "quiet" }, ...children);
const count = (n) => n.toLocaleString("en");
const countOf = (n, all) => (n === all ? count(all) : `${count(n)} of ${count(all)}`);
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function pill(word) {
  const made = element("span", { className: "pill" }, word);
  made.dataset.tone = word;
  return made;
}

// The address holds all that the reader has chosen, so that Back, reload and links work.
const chosen = (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
const searchWords = () => chosen("search").toLowerCase().split(/\s+/).filter(Boolean);

function addressWith(changes) {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value) address.set(key, value);
    else address.delete(key);
  }
  return `#${address}`;
}

// choose changes the address, and the page follows. Typing one search makes one entry in the history.
function choose(changes, { typing = false } = {}) {
  const address = addressWith(changes);
  if (address === (location.hash || "#")) return;
  history[typing && history.state?.typing ? "replaceState" : "pushState"]({ typing }, "", address);
  dispatchEvent(new Event("hashchange"));
}

// followAddress calls show now, and whenever the address changes.
function followAddress(show) {
  const box = byID("search");
  let timer;
  box.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = undefined;
      choose({ search: box.value }, { typing: true });
    }, 100);
  };
  const follow = () => {
    if (!timer && box.value !== chosen("search")) box.value = chosen("search");
    show();
  };
  addEventListener("hashchange", follow);
  follow();
}

// showList replaces the list. A shorter one keeps the room down to the window's edge, or the page would jump.
function showList(...children) {
  const list = byID("list");
  list.style.minHeight = scrollY > 0 ? `${Math.max(innerHeight - list.getBoundingClientRect().top, 0)}px` : "";
  list.replaceChildren(...children.filter(Boolean));
}

// marked returns text with the words of the search marked.
function marked(text) {
  const words = searchWords();
  if (!text || words.length === 0) return text;
  const pieces = text.split(new RegExp(`(${words.map(escapePattern).join("|")})`, "i"));
  return element("span", {}, ...pieces.map((piece, i) => (i % 2 ? element("mark", {}, piece) : piece)));
}

// token keeps a name or an ID on one line, so that it can be read and copied from paper, unless it is too long.
function token(text) {
  const className = text?.length > 40 ? "" : text?.length > 20 ? "token long" : "token";
  return text && element("span", { className }, marked(text));
}

// pairs shows each value after its name.
function pairs(entries) {
  const line = ([name, value]) => element("div", {}, element("span", { className: "quiet" }, marked(name)), " ", token(value));
  return element("div", {}, ...entries.filter(([, value]) => value).map(line));
}

// objectCell shows the object of a record.
function objectCell({ kind, namespace, name, uid, on }) {
  const where = namespace ? `${namespace}/${name}` : name;
  return kind && element("div", {}, marked(kind), " ", token(where), on === "hub" && " (hub)", quiet(token(uid)));
}

// table lays out a page of rows at a time, or all of them for paper. A column is [name, cellOf].
function table(columns, items, { whole = false } = {}) {
  const body = element("tbody");
  const more = element("button", { className: "more", onclick: () => extend(10 * PAGE_ROWS) });
  const cell = (item, [name, cellOf]) => {
    const made = element("td", {}, cellOf(item));
    if (made.textContent) made.dataset.label = name;
    return made;
  };
  function extend(by) {
    for (const item of items.slice(body.rows.length, body.rows.length + by)) {
      body.append(element("tr", {}, ...columns.map((column) => cell(item, column))));
    }
    more.hidden = body.rows.length === items.length;
    more.textContent = `Show more (${count(items.length - body.rows.length)} left)`;
  }
  extend(whole ? Infinity : PAGE_ROWS);
  const head = element("thead", {}, element("tr", {}, ...columns.map(([name]) => element("th", { scope: "col" }, name))));
  return element("div", { className: "table" }, element("table", {}, head, body), more);
}

const recordOf = (header, row) => Object.fromEntries(header.map((name, i) => [name, row[i]]));

// csvCell quotes a cell, and keeps a spreadsheet from running it as a formula, as `report -o csv` does.
function csvCell(text) {
  const safe = text.replace(/(^|;)(?=["\s]*[=+\-@＝＋－＠])/g, "$1'");
  return /[",]|^\s/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function downloadCSV(what, rows) {
  const file = new Blob(rows.map((row) => `${row.map(csvCell).join(",")}\n`), { type: "text/csv" });
  const name = `${data.name.slice(0, 60)}-${what.slice(-100)}.csv`.replace(/[^\w.-]+/g, "_");
  const link = element("a", { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// onPaper prints what content returns in the place of the list, which shows only a page of rows.
function onPaper(content) {
  addEventListener("beforeprint", () => {
    document.documentElement.classList.add("printing");
    byID("paper").replaceChildren(...content().filter(Boolean));
  });
  addEventListener("afterprint", () => {
    document.documentElement.classList.remove("printing");
    byID("paper").replaceChildren();
  });
}
