// The members' tables, and searching them. The tables follow the script as JSON text, in the members' order, and are
// parsed only when they are shown.

const members = data.members.map((member, index) => ({ ...member, index }));
const isLoading = () => document.readyState === "loading";
const hasArrived = (member) => !isLoading() || document.body.lastElementChild.id.split("-")[1] > member.index;

function blocksOf(member) {
  if (member.blocks) return member.blocks;
  const blocks = [];
  for (let block; (block = byID(`table-${member.index}-${blocks.length}`)); ) blocks.push(block);
  if (hasArrived(member)) member.blocks = blocks;
  return blocks;
}

function tablesOf(member) {
  return blocksOf(member).map((block) => {
    const [header, ...rows] = JSON.parse(block.textContent);
    return { title: block.dataset.title, header, rows };
  });
}

const ownText = (member) => (member.text ??= [member.name, member.outcome, ...member.facts.map(([, value]) => value)].join("\n").toLowerCase());

// wordFinder looks through a member without parsing its tables, so it spells the word as their JSON does. A slash
// also stands for the border between two cells, such as a namespace and a name.
function wordFinder(word) {
  const spelled = JSON.stringify(word).slice(1, -1).replace(/[<>&]/g, (c) => `\\u00${c.charCodeAt(0).toString(16)}`);
  const pattern = new RegExp(escapePattern(spelled).replaceAll("/", '(?:/|",")'), "gi");
  const inRows = ({ textContent: block }) => {
    pattern.lastIndex = block.indexOf("\n"); // The first line is the header.
    return pattern.test(block);
  };
  return (member) => ownText(member).includes(word) || blocksOf(member).some(inRows);
}

// searchMembers returns the members that have every word of the search somewhere.
function searchMembers() {
  const finders = searchWords().map(wordFinder);
  return members.filter((member) => finders.every((finds) => finds(member)));
}

// tablesWithHits gives each of a member's tables its hits: the rows that have the most words of the search.
function tablesWithHits(member) {
  const words = searchWords().filter((word) => !member.name.toLowerCase().includes(word));
  const score = (row) => {
    const text = row.join("/").toLowerCase();
    return words.filter((word) => text.includes(word)).length;
  };
  const tables = tablesOf(member);
  const best = words.length === 0 ? 0 : tables.flatMap((t) => t.rows).reduce((most, row) => Math.max(most, score(row)), 0);
  return tables.map((t) => ({ ...t, hits: best > 0 ? t.rows.filter((row) => score(row) === best) : undefined }));
}
