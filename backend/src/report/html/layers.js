const KIND_COLOURS = { parameters: "compute", state: "sync", activations: "exchange", buffers: "host", code: "faint", gaps: "rule" };
// More points would only make the page slow.
const PLOTTED = 2000;

function showPeak() {
  const kinds = Object.entries(memory.by_kind).filter(([, count]) => count > 0);
  const all = kinds.reduce((sum, [, count]) => sum + count, 0);
  for (const [kind, count] of kinds) {
    byId("memory-kinds").append(bar(count / all, KIND_COLOURS[kind]));
    byId("memory-legend").append(legendEntry(KIND_COLOURS[kind], `${kind} ${bytes(count)}`));
  }
  const where = report.chips > 1 ? " on the fullest chip" : "";
  byId("peak-note").textContent = memory.peak_at ? `Most is live${where} during ${memory.peak_at}.` : "";
  const columns = [
    ["Tensor", "place", (it) => it.tensor],
    ["Kind", "", (it) => it.kind],
    ["Size", "number", (it) => bytes(it.bytes)],
  ];
  fillTable(byId("live"), columns, memory.live_at_peak);
}

function showRoofline() {
  const ops = report.ops.filter((op) => op.flops_per_byte && op.flops_per_second).slice(0, PLOTTED);
  byId("roofline").hidden = ops.length === 0;
  if (ops.length === 0) return;
  const { supply, bytes_per_second: bandwidth, flops_per_second: peak } = report.roofline;
  const intensities = [peak / bandwidth, ...ops.map((op) => op.flops_per_byte)];
  const corners = [Math.min(...intensities) / 3, peak / bandwidth, 3 * Math.max(...intensities)];
  const roof = corners.map((x) => ({ x, y: Math.min(peak, x * bandwidth) }));
  const most = largest(ops.map((op) => op.cycles.total)) || 1;
  const points = ops.map((op) => ({
    x: op.flops_per_byte,
    y: op.flops_per_second,
    size: 2.5 + 5 * Math.sqrt(op.cycles.total / most),
    kind: "fits",
    title: `${operatorName(op)} at ${operatorPlace(op)}\n${scaled(op.flops_per_second, "FLOP/s")}, bound by ${op.bound}`,
  }));
  const axes = {
    x: { label: `FLOPs for each byte of ${supply === "dram" ? "DRAM" : supply}`, format: (value) => Number(value.toPrecision(3)) },
    y: { label: "One chip's rate", format: (value) => scaled(value, "FLOP/s") },
  };
  const note = "A dot is a product or a convolution, and larger the more cycles it takes. The line is the most that the chip allows.";
  byId("roofline").append(plot(axes, [roof], points), element("p", "hint", note));
}

function showLayers() {
  byId("layer-section").hidden = report.layers.length === 0;
  const name = (layer) => {
    const text = element("span", "", layer.name.split("/").at(-1));
    text.style.paddingLeft = `${1.2 * layer.depth}em`;
    return text;
  };
  const timed = [
    ["Of the run", "number", (it) => shareOfRun(it.cycles)],
    ["", "bar", (it) => element("div", "stack", bar(it.cycles / (report.cycles.total || 1), "compute"))],
  ];
  const unlessZero = (format, value) => (value ? format(value) : "–");
  const columns = [
    ["Layer", "place", name],
    ["Count", "number", (it) => grouped(it.count)],
    ...(isChip ? timed : []),
    ["Work", "number", (it) => unlessZero((flops) => scaled(flops, "FLOP"), it.flops)],
    ["Parameters and state", "number", (it) => unlessZero(bytes, it.resident_bytes)],
    ["Live at the peak", "number", (it) => unlessZero(bytes, it.peak_bytes)],
  ];
  const layers = report.layers.slice(0, PLOTTED);
  fillTable(byId("layers"), columns, layers).forEach((row, at) => {
    row.onclick = () => {
      byId("filter").value = layers[at].name;
      byId("filter").oninput();
      byId("filter").scrollIntoView();
    };
  });
}
