
const LISTED_KINDS = 7;

function showSummary() {
  document.title = `${title} · tilewright`;
  byId("title").textContent = title;
  byId("target").textContent = isChip
    ? `${report.target}: ${report.chips > 1 ? `${report.chips} chips, each of ` : ""}${grouped(report.tiles)} tiles of ${bytes(memory.tile_capacity_bytes)} at ${scaled(report.clock_hz, "Hz", 4)}`
    : `${report.target}, which counts no cycles`;
  byId("verdict").textContent = memory.fits ? "Fits" : "Does not fit";
  byId("verdict").classList.toggle("bad", !memory.fits);
  byId("overflow").hidden = memory.fits;
  byId("overflow").textContent = memory.error;
  document.querySelectorAll(".chip-only").forEach((part) => (part.hidden = !isChip));

  for (const [name, value, detail] of figures()) {
    const [number, unit = ""] = value.split(" ");
    const figure = element("dd", "", number, element("small", "", ` ${unit}`));
    byId("figures").append(element("div", "", element("dt", "", name), figure, element("dd", "hint", detail)));
  }
  byId("advice").hidden = report.advice.length === 0;
  for (const { text, flags, call } of report.advice) {
    const cells = [element("td", "", text), element("td", "place", flags), element("td", "place", call)];
    byId("advice-rows").append(element("tr", "", ...cells));
  }
  if (!isChip) return;
  showBasis();
  showCycles();
}

function figures() {
  const parameters = `parameters ${bytes(memory.resident_bytes)}`;
  const total = [memory.dram_capacity_bytes ? "On all tiles" : "Memory", bytes(memory.total_bytes), memory.dram_capacity_bytes ? "beside the DRAM" : parameters];
  const work = scaled(report.flops, "FLOP");
  if (!isChip) return [["Work", work, "in products and convolutions"], total];
  const fullness = percent(memory.max_tile_bytes / memory.tile_capacity_bytes);
  const perBatch = ["Per batch", scaled(report.seconds_per_batch, "s"), "as runs follow each other"];
  return [
    ["Time", scaled(report.seconds, "s"), `${grouped(report.cycles.total)} cycles`],
    ...(report.seconds_per_batch === report.seconds ? [] : [perBatch]),
    ["Throughput", scaled(report.flops / (report.seconds || 1), "FLOP/s"), `${work} in products`],
    ["Share of peak", percent(report.share_of_peak), "host link aside"],
    ["Imbalance", percent(report.imbalance), "of compute, tiles idle"],
    ...(report.bubble ? [["Bubble", percent(report.bubble), "filling and draining the pipeline"]] : []),
    ...(report.recomputed_operators ? [["Recomputed", grouped(report.recomputed_operators), "operators, to save memory"]] : []),
    ["Worst tile", bytes(memory.max_tile_bytes), `${fullness} of its memory`],
    ...(memory.dram_capacity_bytes ? [["DRAM", bytes(memory.dram_bytes), `of ${bytes(memory.dram_capacity_bytes)}`]] : []),
    total,
  ];
}

function showBasis() {
  const { accuracy } = report;
  const whole = (share) => `${Math.round(100 * share)}%`;
  byId("assumptions").textContent = `Assumes: ${report.assumptions.join("; ")}.`;
  byId("accuracy").textContent = accuracy
    ? `Error: ${whole(accuracy.median_error)} in the median and ${whole(accuracy.worst_error)} at worst, on ${accuracy.measured_on}; ${accuracy.caveat}.`
    : "Error: none was measured for this target; bow, c600 and wormhole state theirs.";
}

function showCycles() {
  const { cycles } = report;
  byId("split").append(...stack(cycles, cycles.total).children);
  for (const activity of activities) {
    byId("activities").append(legendEntry(activity, `${activity} ${shareOfRun(cycles[activity])}`));
  }

  const kinds = Array.from(Map.groupBy(report.ops, (op) => op.operator), ([name, ops]) => {
    const sum = (key) => [key, ops.reduce((total, op) => total + op.cycles[key], 0)];
    return { name, uses: ops.length, cycles: Object.fromEntries(Object.keys(cycles).map(sum)) };
  });
  kinds.sort((a, b) => b.cycles.total - a.cycles.total);
  for (const kind of kinds.slice(0, LISTED_KINDS)) {
    byId("kinds").append(
      element("span", "", kind.name, element("span", "hint", ` × ${grouped(kind.uses)}`)),
      stack(kind.cycles, kinds[0].cycles.total),
      element("span", "number", shareOfRun(kind.cycles.total)),
    );
  }
}
