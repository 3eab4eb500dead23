
// The chips of a stage take the same steps, so neighbours with the same figures share a row.
function chipRows() {
  const rows = [];
  report.by_chip.forEach((chip, number) => {
    const last = rows.at(-1);
    if (last && JSON.stringify(last.chip) === JSON.stringify(chip)) last.end = number;
    else rows.push({ chip, start: number, end: number });
  });
  return rows;
}

// A bar over a stretch of the run, which is paler the less of that stretch is spent working.
function activeBar({ active_from: from, active_until: until, busy_cycles: busy }) {
  const [bar, all] = [element("i", ""), report.cycles.total || 1];
  bar.style.marginLeft = `${(100 * from) / all}%`;
  bar.style.width = `max(${(100 * (until - from)) / all}%, ${busy ? 2 : 0}px)`;
  bar.style.background = "var(--compute)";
  bar.style.opacity = 0.25 + (0.75 * busy) / (until - from || 1);
  bar.title = `from cycle ${grouped(from)} until ${grouped(until)}`;
  return element("div", "stack", bar);
}

function showChips() {
  const hasDram = memory.dram_capacity_bytes !== null;
  const hasStash = report.by_chip.some((chip) => chip.stashed_bytes > 0);
  byId("system").hidden = report.chips === 1;
  if (report.chips === 1) return;
  byId("arrangement").textContent = report.split.text;
  const filled = (need, capacity) => element("span", need > capacity ? "over" : "", bytes(need));
  const columns = [
    ["Chips", "", ({ start, end }) => (start === end ? `${start}` : `${start}–${end}`)],
    ["Stage", "number", ({ chip }) => chip.stage ?? "idle"],
    ["Worst tile", "number", ({ chip }) => filled(chip.max_tile_bytes, memory.tile_capacity_bytes)],
    ...(hasDram ? [["DRAM", "number", ({ chip }) => filled(chip.dram_bytes, memory.dram_capacity_bytes)]] : []),
    ["Parameters", "number", ({ chip }) => bytes(chip.resident_bytes)],
    ...(hasStash ? [["Stashed", "number", ({ chip }) => bytes(chip.stashed_bytes)]] : []),
    ["Busy", "number", ({ chip }) => shareOfRun(chip.busy_cycles)],
    ["Timeline", "wide", ({ chip }) => activeBar(chip)],
  ];
  fillTable(byId("chips"), columns, chipRows());

  const busiest = largest(report.links.map((link) => link.busy_share));
  byId("link-note").textContent = `One bar for each link. The busiest works for ${percent(busiest)} of the run.`;
  for (const link of report.links) {
    const bar = element("i", "");
    bar.style.height = `max(${(100 * link.busy_share) / (busiest || 1)}%, 1px)`;
    bar.title = `${link.from} to ${link.to ?? "the switch"}: ${bytes(link.bytes_on)} on, ${bytes(link.bytes_back)} back`;
    byId("links").append(bar);
  }
}
