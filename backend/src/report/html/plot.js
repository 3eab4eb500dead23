const FRAME = { width: 560, height: 300, left: 84, right: 24, top: 12, bottom: 44 };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Where values lie from 0 to 1, and which get a label. Texts are evenly apart, and numbers that differ much logarithmic.
function scaleOf(values, { ticks }) {
  const distinct = [...new Set(values)];
  const thinned = (all) => all.filter((_, at) => at % Math.ceil(all.length / 7) === 0);
  if (distinct.some((value) => typeof value !== "number")) {
    return { place: (value) => (distinct.indexOf(value) + 0.5) / distinct.length, ticks: thinned(distinct) };
  }
  distinct.sort((a, b) => a - b);
  const [least, most] = [distinct[0], distinct.at(-1)];
  const isLogarithmic = least > 0 && most > 6 * least;
  const warp = isLogarithmic ? Math.log10 : (value) => value;
  const [low, high] = [isLogarithmic || ticks ? warp(least) : 0, warp(most)];
  const place = (value) => (high > low ? 0.04 + (0.92 * (warp(value) - low)) / (high - low) : 0.5);
  if (ticks) return { place, ticks: thinned(distinct) };
  if (!isLogarithmic) {
    const step = [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(most / 5))).find((it) => most / it < 6);
    return { place, ticks: Array.from({ length: Math.floor(most / step) + 1 }, (_, at) => at * step) };
  }
  const decades = Array.from({ length: Math.ceil(high) - Math.floor(low) + 1 }, (_, at) => 10 ** (Math.floor(low) + at));
  const round = decades.flatMap((decade) => (high - low > 2.5 ? [1] : [1, 2, 5]).map((it) => it * decade));
  return { place, ticks: thinned(round.filter((value) => value >= least && value <= most)) };
}

// An axis has a `label` and a `format`. A line is a list of `{x, y}`, whose first may have a `name`. A point also has a `kind`, a `title` and a `size`.
function plot(axes, lines, points) {
  const { width, height, left, right, top, bottom } = FRAME;
  const all = [...lines.flat(), ...points];
  const [across, up] = ["x", "y"].map((axis) => scaleOf(all.map((it) => it[axis]), axes[axis]));
  const x = (value) => left + across.place(value) * (width - left - right);
  const y = (value) => height - bottom - up.place(value) * (height - top - bottom);
  const label = (text, attributes) => shape("text", { "text-anchor": "middle", ...attributes }, text);
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, class: "plot", role: "img", "aria-label": `${axes.y.label} against ${axes.x.label}` });
  for (const tick of across.ticks) {
    chart.append(shape("path", { class: "grid", d: `M${x(tick)} ${top}V${height - bottom}` }));
    chart.append(label(axes.x.format(tick), { x: x(tick), y: height - bottom + 16 }));
  }
  for (const tick of up.ticks) {
    chart.append(shape("path", { class: "grid", d: `M${left} ${y(tick)}H${width - right}` }));
    chart.append(label(axes.y.format(tick), { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }));
  }
  chart.append(label(`${axes.y.label}, against ${axes.x.label}`, { x: (left + width - right) / 2, y: height - 6, class: "axis" }));
  for (const line of lines) chart.append(shape("polyline", { points: line.map((it) => `${x(it.x)},${y(it.y)}`).join(" ") }));
  const named = lines.map(([first]) => first).filter((first) => first.name);
  for (const first of named.filter((one) => named.every((other) => other === one || Math.abs(y(one.y) - y(other.y)) > 11))) {
    chart.append(label(first.name, { x: x(first.x) + 8, y: y(first.y) - 6, "text-anchor": "start" }));
  }
  for (const point of points.toSorted((a, b) => (a.kind === "best") - (b.kind === "best"))) {
    chart.append(shape("circle", { cx: x(point.x), cy: y(point.y), r: point.size ?? 4, class: point.kind }, shape("title", {}, point.title)));
  }
  return chart;
}
