// One member in full, in a panel or on paper.

const OBJECTS = "Objects";

function columnsOf({ title, header }) {
  if (title !== OBJECTS) {
    const name = (text) => text[0] + text.slice(1).toLowerCase();
    return header.map((text, i) => [name(text), (row) => (text === "DECISION" ? pill(row[i]) : marked(row[i]))]);
  }
  const cause = (r) => [[r.cause, r.message].filter(Boolean).join(": "), r.finalizers && `finalizers: ${r.finalizers}`];
  return [
    ["Object", objectCell],
    [data.plan ? "Action" : "Outcome", (r) => element("div", {}, ...(r.actions || r.outcome).split(" ").map(pill))],
    ["Step", (r) => token(r.step)],
    ["Cause", (r) => marked(cause(r).filter(Boolean).join("; "))],
  ].map(([name, cellOf]) => [name, (row) => cellOf(recordOf(header, row))]);
}

const memberTitle = (member) => [member.name, pill(member.outcome)];

function memberFacts(member) {
  return element("dl", { className: "facts" }, ...member.facts.flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, marked(value))]));
}

// memberTable shows only the hits of a search, if there are any, until the reader asks for all rows.
function memberTable(member, t, rows = t.hits ?? t.rows) {
  const part = element("section");
  const heading = element("h3", {}, `${t.title} `, element("span", { className: "quiet" }, countOf(rows.length, t.rows.length)));
  const actions = element("div", { className: "actions" },
    rows.length < t.rows.length && button("Show all", () => part.replaceWith(memberTable(member, t, t.rows))),
    button("Download CSV", () => downloadCSV(`${member.name}-${t.title.toLowerCase()}`, [t.header, ...t.rows])));
  part.append(element("div", { className: "top" }, heading, actions), rows.length > 0 ? table(columnsOf(t), rows) : "");
  return part;
}

function memberOnPaper(member) {
  const tables = tablesOf(member).flatMap((t) => [element("h3", {}, `${t.title} (${count(t.rows.length)})`), table(columnsOf(t), t.rows, { whole: true })]);
  return element("article", {}, element("h2", {}, ...memberTitle(member)), memberFacts(member), ...tables);
}

const chosenMember = () => members.find((member) => member.name === chosen("member"));

function showMember() {
  const member = chosenMember();
  const unknown = !member && chosen("member");
  Object.assign(byID("notice"), { hidden: !unknown, textContent: unknown ? `This report has no member “${unknown}”.` : "" });
  document.body.classList.toggle("one-member", Boolean(member));
  if (!member) return byID("member").close();
  const tables = hasArrived(member) ? tablesWithHits(member).map((t) => memberTable(member, t)) : [quiet("Loading…")];
  byID("member-name").replaceChildren(...memberTitle(member));
  byID("details").replaceChildren(memberFacts(member), ...tables);
  if (!byID("member").open) byID("member").showModal();
  byID("details").querySelector("mark")?.scrollIntoView({ block: "nearest" });
}

function startMemberPanel() {
  const dialog = byID("member");
  // The second click of a double click does not close it, nor does a drag that began inside.
  let pressed;
  dialog.onpointerdown = (event) => (pressed = event.target);
  dialog.onclick = (event) => {
    const closes = event.target === byID("close") || (event.target === dialog && pressed === dialog);
    if (closes && event.detail < 2) dialog.close();
  };
  dialog.onclose = () => !dialog.open && chosenMember() && choose({ member: "" });
}
