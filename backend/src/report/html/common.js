"use strict";
// Names come from the user's model, so they reach the page only as text, and never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const numberFormat = new Intl.NumberFormat("en-US");
const grouped = (number) => numberFormat.format(number);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function bytes(count) {
  const power = clamp(Math.floor(Math.log2(count) / 10), 0, 6);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
  return `${(count / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

function scaled(value, unit, digits = 3) {
  const power = value > 0 ? clamp(Math.floor(Math.log10(value) / 3), -3, 5) : 0;
  const prefix = ["n", "µ", "m", "", "k", "M", "G", "T", "P"][power + 3];
  return `${Number((value / 1000 ** power).toPrecision(digits))} ${prefix}${unit}`;
}

// Each column is a name, a class, and what to show of a row.
function fillTable(table, columns, rows) {
  const cells = (tag, show) => element("tr", "", ...columns.map((it) => element(tag, it[1], show(it))));
  const lines = rows.map((row) => cells("td", ([, , show]) => show(row)));
  table.append(element("thead", "", cells("th", ([name]) => name)), element("tbody", "", ...lines));
  return lines;
}

function bar(share, name) {
  const part = element("i", "");
  part.style.width = `${100 * share}%`;
  part.style.background = `var(--${name})`;
  return part;
}

function legendEntry(name, text) {
  const swatch = element("i", "");
  swatch.style.background = `var(--${name})`;
  return element("li", "", swatch, text);
}

// Calls `draw(context, width, height)` now and whenever the size or the theme changes. The result
// draws again.
function keepDrawn(canvas, draw) {
  const redraw = () => {
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    draw(context, width, height);
  };
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  // By the first frame the page is complete, so the canvas has its final size.
  requestAnimationFrame(redraw);
  return redraw;
}

// `describe(x, y)` gives the lines to show for a point of the canvas, or nothing.
function addTooltip(canvas, describe) {
  const tooltip = byId("tooltip");
  canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    const lines = describe(event.offsetX, event.offsetY);
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.textContent = lines.join("\n");
    tooltip.style.left = "0";
    tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${Math.max(event.clientY - tooltip.offsetHeight - 10, 0)}px`;
  });
}
