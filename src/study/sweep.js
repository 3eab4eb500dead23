const { title, keys, points } = data;
// More would only make the page slow. The CSV has all.
const SHOWN = 5000;
// The names of more lines would cover each other.
const NAMED = 4;

const setting = (point, key) => point.settings[key];
const valueText = (value) => (typeof value === "number" && value >= 1e5 ? scaled(value, "", 4) : String(value));
const time = (seconds) => scaled(seconds, "s");
const assumed = (point) => Object.entries(point.assumed).map(([name, size]) => `${name} = ${size}`).join(", ");
const verdict = (point) => point.error ?? (point.fits ? (point.best ? "best" : "") : "does not fit");

function dot(point, x, y) {
  const settings = keys.map((key) => `${key} = ${valueText(setting(point, key))}`);
  const kind = point.best ? "best" : point.fits ? "fits" : "overflows";
  return { x, y, kind, size: point.best ? 5 : 4, title: [...settings, time(point.seconds), verdict(point)].join("\n") };
}

function addPlot(heading, chart) {
  byId("plots").append(element("section", "", element("h2", "", heading), chart));
}

function showPlots(timed) {
  const run = { label: "Time of a run", format: time };
  const rate = (point) => point.flops / point.seconds_per_batch;
  const working = timed.filter((point) => point.fits && point.flops > 0);
  if (working.length > 1) {
    const y = { label: "Throughput", format: (value) => scaled(value, "FLOP/s") };
    addPlot("Throughput and time", plot({ x: { ...run, label: "the time of a run" }, y }, [], working.map((it) => dot(it, it.seconds, rate(it)))));
  }
  for (const key of keys) {
    const others = (point) => keys.filter((it) => it !== key).map((it) => `${it} = ${valueText(setting(point, it))}`).join(", ");
    const at = (point) => dot(point, setting(point, key), point.seconds);
    const groups = [...Map.groupBy(timed.filter((it) => it.fits), others)];
    const lines = groups.map(([name, line]) => line.map((it) => ({ ...at(it), name: groups.length <= NAMED && name })));
    lines.forEach((line) => line.sort((a, b) => a.x - b.x || 0));
    addPlot(key, plot({ x: { label: key, format: valueText, ticks: true }, y: run }, lines, timed.map(at)));
  }
}

document.title = `${title} · tilewright`;
byId("title").textContent = title;
const count = (test) => grouped(points.filter(test).length);
byId("counts").textContent =
  `${grouped(points.length)} points: ${count((it) => it.fits)} fit, ${count((it) => !it.fits && !it.error)} did not, and ${count((it) => it.error)} failed.`;
byId("legend").append(
  legendEntry("good", "best: no other point is as quick with less hardware, more precision or larger sizes"),
  legendEntry("compute", "fits"),
  legendEntry("bad", "does not fit"),
);
const shown = points.slice(0, SHOWN);
const timed = shown.filter((point) => point.seconds);
if (timed.length) showPlots(timed);
const ifFits = (show) => (point) => (point.fits && point.seconds ? show(point) : "");
fillTable(
  byId("points"),
  [
    ...keys.map((key) => [key, "number", (it) => valueText(setting(it, key))]),
    ["A run", "number", ifFits((it) => time(it.seconds))],
    ["Per batch", "number", ifFits((it) => time(it.seconds_per_batch))],
    ["Worst tile", "number", (it) => (it.error ? "" : bytes(it.max_tile_bytes))],
    ["Split", "", (it) => it.arrangement ?? ""],
    ...(shown.some(assumed) ? [["Assumes", "", assumed]] : []),
    ["", "", (it) => element("span", it.best ? "better" : "over", verdict(it))],
  ],
  shown,
);
