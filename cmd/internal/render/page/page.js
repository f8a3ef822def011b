"use strict";
// Text reaches the page only as text nodes: the content security policy refuses every other way.

const PAGE_ROWS = 100;
const byID = (id) => document.getElementById(id);
const members = JSON.parse(byID("members").textContent);
const chosenOutcomes = new Set();
let shown = members;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function pill(word) {
  const made = element("span", { className: "pill" }, word);
  made.dataset.tone = word;
  return made;
}

const count = (n) => n.toLocaleString("en");
const countOf = (n, all) => (n === all ? count(all) : `${count(n)} of ${count(all)}`);
const query = () => byID("search").value.trim().toLowerCase();
const rowMatches = (row, text) => row.some((cell) => cell.toLowerCase().includes(text));

// pagedTable lays out a page of rows at a time, however many there are.
function pagedTable(header, items, cellsOf = (row) => row) {
  const toned = header.findIndex((name) => /^(outcome|decision|status)$/i.test(name));
  const body = element("tbody");
  const more = element("button", { className: "more", onclick: () => extend(10 * PAGE_ROWS) });
  const cell = (value, column) => {
    const length = (value.textContent ?? value).length;
    return element("td", { className: length > 44 ? "long" : "short" }, column === toned ? pill(value) : value);
  };
  function extend(by) {
    const next = items.slice(body.rows.length, body.rows.length + by);
    body.append(...next.map((item) => element("tr", {}, ...cellsOf(item).map(cell))));
    more.hidden = body.rows.length === items.length;
    more.textContent = `Show more (${count(items.length - body.rows.length)} left)`;
  }
  extend(PAGE_ROWS);
  const head = element("thead", {}, element("tr", {}, ...header.map((name) => element("th", {}, name))));
  return element("div", {}, element("div", { className: "scroll" }, element("table", {}, head, body)), more);
}

// The members' tables come after this script, in the members' order.
const hasArrived = (member) => document.readyState !== "loading" || document.body.lastElementChild.id.split("-")[1] > member.index;

// blocksOf returns a member's tables as JSON text.
function blocksOf(member) {
  if (member.blocks) return member.blocks;
  const blocks = [];
  for (let block; (block = byID(`table-${member.index}-${blocks.length}`)); ) blocks.push(block.textContent);
  if (hasArrived(member)) member.blocks = blocks;
  return blocks;
}

// matcher looks through the tables without parsing them, so it spells the text as their JSON does.
function matcher(text) {
  const spelled = JSON.stringify(text).slice(1, -1).replace(/[<>&]/g, (c) => `\\u00${c.charCodeAt(0).toString(16)}`);
  const pattern = new RegExp(spelled.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const inRows = (block) => {
    pattern.lastIndex = block.indexOf("\n");
    return pattern.test(block);
  };
  return (member) => {
    member.text ??= [member.name, member.outcome, ...member.facts.map(([, value]) => value)].join("\n").toLowerCase();
    return member.text.includes(text) || blocksOf(member).some(inRows);
  };
}

function showMembers() {
  shown = members.filter((member) => chosenOutcomes.size === 0 || chosenOutcomes.has(member.outcome));
  if (query()) shown = shown.filter(matcher(query()));
  byID("count").textContent = countOf(shown.length, members.length);
  const cells = (m) => [linkTo(m), m.outcome, m.objects, m.took, m.reason];
  byID("list").replaceChildren(
    shown.length > 0
      ? pagedTable(["MEMBER", "OUTCOME", "OBJECTS", "TIME", "REASON"], shown, cells)
      : element("p", { className: "quiet" }, document.readyState === "loading" ? "Loading…" : "No member matches."),
  );
  drawTimeline();
}

const addressOf = (member) => `#${new URLSearchParams({ member: member.name })}`;

function openMember(member) {
  history.replaceState(null, "", addressOf(member));
  showLinkedMember();
}

function linkTo(member) {
  const link = element("a", { href: addressOf(member) }, member.name);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    openMember(member);
  };
  return link;
}

function showLinkedMember() {
  const name = new URLSearchParams(location.hash.slice(1)).get("member");
  const member = members.find((m) => m.name === name);
  if (!member) return byID("member").close();
  const facts = member.facts.flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]);
  const tables = hasArrived(member) ? blocksOf(member).flatMap(memberTable) : [element("p", {}, "Loading…")];
  byID("member-name").replaceChildren(member.name, pill(member.outcome));
  byID("details").replaceChildren(element("dl", {}, ...facts), ...tables);
  if (!byID("member").open) byID("member").showModal();
}

// memberTable puts the rows that the search finds first.
function memberTable(block) {
  const [header, ...rows] = JSON.parse(block);
  const text = query();
  const found = text ? rows.filter((row) => rowMatches(row, text)) : [];
  const title = { OUTCOME: "Objects", DECISION: "Decisions", REASON: "Leftovers" }[header[1]];
  const note = found.length > 0 ? `${count(rows.length)}, with the ${count(found.length)} found first` : count(rows.length);
  return [
    element("h3", {}, `${title} `, element("span", { className: "quiet" }, note)),
    pagedTable(header, [...new Set([...found, ...rows])]),
  ];
}

function formatOffset(ms) {
  if (ms === 0) return "0";
  if (ms < 1000) return `${ms}ms`;
  const parts = [[Math.floor(ms / 36e5), "h"], [Math.floor(ms / 6e4) % 60, "m"], [(ms % 6e4) / 1000, "s"]];
  return parts.map(([n, unit]) => (n ? n + unit : "")).join("");
}

function tickEvery(span, room) {
  const steps = [1, 5, 10, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5];
  const least = span / Math.max(room / 90, 1);
  return steps.find((step) => step >= least) ?? Math.ceil(least / 36e5) * 36e5;
}

// drawTimeline gives each member of one run a lane, in the order in which they started.
function drawTimeline() {
  const canvas = byID("timeline");
  const ofRun = (member) => member.started && member.run === byID("run").value;
  const all = members.filter(ofRun);
  byID("timeline-card").hidden = all.length === 0;
  if (all.length === 0) return;
  const lanes = shown.filter(ofRun).sort((a, b) => a.started - b.started);
  const start = all.reduce((least, m) => Math.min(least, m.started), Infinity);
  const span = all.reduce((most, m) => Math.max(most, (m.finished ?? m.started) - start), 1);

  // The height does not follow the search, so that the page stays still while one types.
  const plot = Math.min(all.length * 24, 264);
  const lane = Math.min(24, plot / lanes.length);
  const named = lane >= 14;
  const width = canvas.clientWidth;
  canvas.style.height = `${plot + 24}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: (plot + 24) * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  const left = named ? Math.min(width / 3, 12 + Math.max(0, ...lanes.map((m) => pen.measureText(m.name).width))) : 0;
  const x = (time) => left + ((time - start) / span) * (width - left - 4);
  const text = getComputedStyle(document.body).color;

  const every = tickEvery(span, width - left);
  for (let offset = 0; offset <= span; offset += every) {
    const at = x(start + offset);
    Object.assign(pen, { fillStyle: text, globalAlpha: 0.12 }).fillRect(at, 0, 1, plot + 4);
    Object.assign(pen, { globalAlpha: 0.7, textAlign: offset === 0 ? "left" : at > width - 30 ? "right" : "center" });
    pen.fillText(formatOffset(offset), at, plot + 15);
  }
  Object.assign(pen, { globalAlpha: 1, textAlign: "left" });

  // The worst are drawn last, so that a crowd does not hide them.
  const thickness = named ? lane - 8 : Math.max(lane - 1, 1);
  const tiles = [...document.querySelectorAll(".tile")].reverse();
  for (const tile of tiles) {
    const color = getComputedStyle(tile.firstChild).color;
    lanes.forEach((m, i) => {
      if (m.outcome !== tile.dataset.tone) return;
      const top = i * lane + (named ? 4 : 0);
      pen.fillStyle = color;
      pen.fillRect(x(m.started), top, Math.max(x(m.finished ?? start + span) - x(m.started), 2), thickness);
      if (!named) return;
      pen.fillStyle = text;
      pen.fillText(m.name, 0, (i + 0.5) * lane, left - 10);
      for (const time of m.forces ?? []) pen.fillRect(x(time) - 1, top - 2, 2, thickness + 4);
    });
  }

  const hint = named && lanes.some((m) => m.forces) ? "a tick marks a use of force" : "in the order they started";
  const memberAt = (event) => lanes[Math.floor(event.offsetY / lane)];
  const describe = (m) => (byID("timeline-note").textContent = m ? `${m.name}: ${m.outcome} ${m.took}` : `one bar a member; ${hint}`);
  canvas.onmousemove = (event) => describe(memberAt(event));
  canvas.onmouseleave = () => describe();
  canvas.onclick = (event) => memberAt(event) && openMember(memberAt(event));
  describe();
}

function onSearch(show) {
  let timer;
  byID("search").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(show, 100);
  };
}

function startMembers() {
  members.forEach((member, index) => (member.index = index));
  const drawn = new Set(members.filter((m) => m.started).map((m) => m.run));
  const runs = [...byID("runs").tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  const choices = runs.filter(([id]) => drawn.has(id)).reverse();
  byID("run").append(...choices.map(([id, command, started]) => element("option", { value: id }, `${command}, ${started}`)));
  Object.assign(byID("run"), { hidden: choices.length < 2, onchange: drawTimeline });

  for (const tile of document.querySelectorAll(".tile")) {
    tile.onclick = () => {
      if (!chosenOutcomes.delete(tile.dataset.tone)) chosenOutcomes.add(tile.dataset.tone);
      tile.ariaPressed = chosenOutcomes.has(tile.dataset.tone);
      showMembers();
      if (chosenOutcomes.size > 0) byID("search").scrollIntoView({ block: "center" });
    };
  }
  const dialog = byID("member");
  dialog.onclick = (event) => (event.target === dialog || event.target === byID("close")) && dialog.close();
  dialog.onclose = () => dialog.open || history.replaceState(null, "", "#");
  onSearch(showMembers);
  addEventListener("hashchange", showLinkedMember);
  addEventListener("resize", drawTimeline);
  matchMedia("(prefers-color-scheme: dark)").onchange = drawTimeline;
  addEventListener("DOMContentLoaded", () => {
    if (query() || shown.length === 0) showMembers();
    showLinkedMember();
  });
  showMembers();
  requestAnimationFrame(() => setTimeout(() => performance.mark("members-shown")));
}

function startOrphans() {
  const [header, ...rows] = JSON.parse(byID("orphans").textContent);
  const show = () => {
    const text = query();
    const found = text ? rows.filter((row) => rowMatches(row, text)) : rows;
    byID("count").textContent = countOf(found.length, rows.length);
    byID("list").replaceChildren(pagedTable(header, found));
  };
  onSearch(show);
  show();
}

if (members) startMembers();
else addEventListener("DOMContentLoaded", startOrphans);
