// The page of a plan or a run: the list of members, and its filters.

// A browser takes minutes to lay out more rows than this.
const MAX_PRINTED_OBJECTS = 50_000;
const tiles = [...document.querySelectorAll(".tile")];
let shown = members;

const chosenOutcomes = () => chosen("outcome").split(",").filter(Boolean);
const outcomesOf = (tile) => tile.dataset.outcomes.split(",");
const isPressed = (tile) => outcomesOf(tile).every((outcome) => chosenOutcomes().includes(outcome));

function linkTo(member) {
  const link = element("a", { href: addressWith({ member: member.name }) }, token(member.name));
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose({ member: member.name });
  };
  return link;
}

// hitsIn says where the search found a member, if that is not in its row of the list.
function hitsIn(member) {
  const words = searchWords().filter((word) => !`${member.name}\n${member.outcome}\n${member.summary}`.toLowerCase().includes(word));
  if (words.length === 0) return undefined;
  const hasWord = (text) => words.some((word) => text.toLowerCase().includes(word));
  const facts = member.facts.filter(([, value]) => hasWord(value)).map(([label, value]) => `${label}: ${value}`);
  const rows = tablesWithHits(member).flatMap((t) => (t.hits ?? []).map((row) => [t, row]));
  const describe = ([t, row]) => {
    const r = recordOf(t.header, row);
    const name = t.title === OBJECTS ? `${r.kind} ${r.namespace ? `${r.namespace}/` : ""}${r.name}` : row[0];
    return [name, ...row.filter((cell) => hasWord(cell) && !name.includes(cell))].join(" · ");
  };
  const hits = [...facts, ...rows.slice(0, 2).map(describe)].map((text) => element("div", {}, marked(text)));
  return element("div", { className: "hits" }, ...hits, rows.length > 2 && quiet(`and ${count(rows.length - 2)} more`));
}

function memberColumns() {
  const summary = (m) => element("div", {}, marked(m.summary), hitsIn(m));
  const first = [["Member", linkTo], ["Outcome", (m) => pill(m.outcome)]];
  if (!data.plan) return [...first, ["Objects", (m) => m.objects], ["Time", (m) => token(m.took)], ["Reason", summary]];
  const optional = [
    ["Group", (m) => m.group, (m) => m.group],
    ["Age", (m) => m.age, (m) => token(m.age)],
    ["Expires", (m) => m.expires, (m) => token(m.expires)],
    ["Account", (m) => m.accounts, (m) => pairs(m.accounts ?? [])],
  ];
  return [...first, ...optional.filter(([, has]) => members.some(has)).map(([name, , cellOf]) => [name, cellOf]), ["Actions", summary]];
}

// showFilters names every filter next to the list, and says how many hits of the search they hide.
function showFilters(hidden) {
  const chip = (label, changes) => Object.assign(button(label, () => choose(changes)), { className: "chip", ariaLabel: `Remove the filter ${label}` });
  const outcomes = chosenOutcomes();
  const chips = outcomes.map((outcome) => chip(outcome, { outcome: outcomes.filter((other) => other !== outcome).join() }));
  if (chosen("group")) chips.push(chip(`group ${chosen("group")}`, { group: "" }));
  const hint = searchWords().length > 0 && hidden > 0 && element("span", { id: "hidden-hits" }, `The filter hides ${plural(hidden, "member")} that the search finds.`);
  const clear = button("Remove the filter", () => choose({ outcome: "", group: "" }));
  byID("filters").replaceChildren(...(chips.length > 0 ? ["Only:", ...chips, hint || "", hint ? clear : ""] : []));
  for (const tile of tiles) tile.ariaPressed = isPressed(tile);
}

function showMembers() {
  const [outcomes, group, found] = [chosenOutcomes(), chosen("group"), searchMembers()];
  shown = found.filter((m) => (outcomes.length === 0 || outcomes.includes(m.outcome)) && (!group || m.group === group));
  byID("count").textContent = countOf(shown.length, members.length) + (searchWords().length > 0 ? ` match “${chosen("search")}”` : "");
  showList(shown.length > 0 ? table(memberColumns(), shown) : quiet(isLoading() ? "Loading…" : "No member matches."));
  showFilters(found.length - shown.length);
  if (!data.plan) drawTimeline();
}

function membersOnPaper() {
  if (chosenMember()) return [memberOnPaper(chosenMember())];
  const list = table(memberColumns(), shown, { whole: true });
  const objects = shown.reduce((sum, m) => sum + Number(recordOf(data.header, m.record).objects), 0);
  if (objects > MAX_PRINTED_OBJECTS) {
    return [element("p", {}, `Their ${count(objects)} objects are too many to print: filter the members, or download the objects as CSV.`), list];
  }
  return [list, ...shown.filter((m) => blocksOf(m).length > 0 || m.facts.some(([label]) => label === "note")).map(memberOnPaper)];
}

function startFilters() {
  for (const tile of tiles) {
    tile.onclick = () => {
      const others = chosenOutcomes().filter((outcome) => !outcomesOf(tile).includes(outcome));
      const kept = tile.id === "unfinished" ? [] : others;
      choose({ outcome: (isPressed(tile) ? others : [...kept, ...outcomesOf(tile)]).join() });
    };
  }
  for (const link of document.querySelectorAll("[data-group]")) {
    link.onclick = () => {
      choose({ group: link.dataset.group, outcome: "", search: "" });
      byID("members").scrollIntoView();
    };
  }
}

// startDownloads runs once every table has arrived, so that no download lacks rows.
function startDownloads() {
  const objectsOf = (member) => tablesOf(member).find((t) => t.title === OBJECTS)?.rows ?? [];
  const offer = (id, what, rows) => byID(id) && Object.assign(byID(id), { disabled: false, onclick: () => downloadCSV(what, rows()) });
  offer("download-members", "members", () => [data.header, ...shown.map((m) => m.record)]);
  offer("download-objects", "objects", () => [data.objectHeader, ...shown.flatMap(objectsOf)]);
  offer("download-orphans", "left-behind", () => JSON.parse(byID("orphans").textContent));
}

startFilters();
startMemberPanel();
onPaper(membersOnPaper);
if (!data.plan) startTimeline();

// Opening and closing a member leaves the list as it is, with its focus and the rows that were asked for.
let listedFor;
followAddress(() => {
  if (listedFor !== addressWith({ member: "" })) showMembers();
  listedFor = addressWith({ member: "" });
  showMember();
});
addEventListener("DOMContentLoaded", () => {
  if (searchWords().length > 0 || shown.length === 0) showMembers();
  showMember();
  startDownloads();
});
requestAnimationFrame(() => setTimeout(() => performance.mark("members-shown")));
