// The page of what is left behind.

addEventListener("DOMContentLoaded", () => {
  const [header, ...rows] = JSON.parse(byID("orphans").textContent);
  const accounts = header.filter((name) => name.startsWith("label:"));
  const fields = header.slice(header.indexOf("name") + 1, header.indexOf("group")).filter((name) => !accounts.includes(name));
  const accountsOf = (r) => pairs(accounts.map((name) => [name.replace(/^label:(.*\/)?/, ""), r[name]]));
  const details = (r) => [r.reason, r.finalizers && `finalizers: ${r.finalizers}`, r.time].filter(Boolean).join("; ");
  const columns = [
    ["Member", (r) => element("div", {}, element("b", {}, token(r.member)), accountsOf(r))],
    ["Status", (r) => element("div", {}, pill(r.status), quiet(r.confirmed === "false" && "not confirmed"))],
    ["Object", objectCell],
    ["Left behind", (r) => element("div", {}, pairs(fields.map((name) => [name, r[name]])), quiet(marked(details(r))))],
  ];
  const items = rows.map((row) => {
    const record = recordOf(header, row);
    return { row, record, text: `${row.join("\n")}\n${record.namespace}/${record.name}`.toLowerCase() };
  });

  let found = items;
  const list = (options) => found.length > 0 && table(columns, found.map((item) => item.record), options);
  byID("download-orphans").onclick = () => downloadCSV("left-behind", [header, ...found.map((item) => item.row)]);
  onPaper(() => [list({ whole: true })]);
  followAddress(() => {
    const words = searchWords();
    found = items.filter((item) => words.every((word) => item.text.includes(word)));
    byID("count").textContent = countOf(found.length, items.length) + (words.length > 0 ? ` match “${chosen("search")}”` : "");
    byID("download-orphans").textContent = `Download CSV (${plural(found.length, "row")})`;
    showList(list() || quiet(items.length > 0 ? "No row matches." : "The list is empty."));
  });
});
