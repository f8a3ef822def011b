// The timeline of a run.

const PAPER_WIDTH = 700;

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
  const width = document.documentElement.classList.contains("printing") ? PAPER_WIDTH : canvas.clientWidth;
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
  for (const tile of tiles.toReversed()) {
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
  const describe = (m) => (byID("timeline-note").textContent = m ? `${m.name}: ${m.outcome} ${m.took}` : `one bar for each member; ${hint}`);
  canvas.onmousemove = (event) => describe(memberAt(event));
  canvas.onmouseleave = () => describe();
  canvas.onclick = (event) => memberAt(event) && choose({ member: memberAt(event).name });
  describe();
}

function startTimeline() {
  const drawn = new Set(members.filter((m) => m.started).map((m) => m.run));
  const runs = [...byID("runs").tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  const choices = runs.filter(([id]) => drawn.has(id)).reverse();
  byID("run").append(...choices.map(([id, command, started]) => element("option", { value: id }, `${command}, ${started}`)));
  Object.assign(byID("run"), { hidden: choices.length < 2, onchange: drawTimeline });
  // A canvas does not follow the size or the colors of the page by itself.
  for (const event of ["resize", "beforeprint", "afterprint"]) addEventListener(event, drawTimeline);
  matchMedia("(prefers-color-scheme: dark)").onchange = drawTimeline;
}
