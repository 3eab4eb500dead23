
// More rows would only make the page slow.
const ROWS_AT_ONCE = 200;

function operatorColumns() {
  const text = (name, className, value) => ({ name, className, value, show: value });
  const number = (name, value, format) => ({ name, className: "number", value, show: (op) => format(value(op)) });
  const unlessZero = (format) => (value) => (value ? format(value) : "–");
  const names = [text("Operator", "", operatorName), text("Source line or node", "place", operatorPlace)];
  const work = number("Work", (op) => op.flops, unlessZero((flops) => scaled(flops, "FLOP")));
  const shapes = (op) => `${op.operands.join(", ")} → ${op.result}`;
  if (!isChip) return [...names, work, text("Shapes", "shapes", shapes)];

  const cycles = (op) => op.cycles.total;
  const most = largest(report.ops.map(cycles));
  return [
    ...names,
    number("Cycles", cycles, grouped),
    number("Of the run", cycles, shareOfRun),
    { className: "bar", show: (op) => stack(op.cycles, most) },
    text("Bound", "", (op) => op.bound),
    work,
    number("Of peak", (op) => op.share_of_peak, unlessZero(percent)),
    number("Imbalance", (op) => op.imbalance, percent),
    number("Tiles", (op) => op.tiles, unlessZero(grouped)),
    number("Moved", (op) => Object.values(op.moved_bytes).reduce((a, b) => a + b), unlessZero(bytes)),
    text("Shapes and cells", "shapes", (op) => `${shapes(op)}\n${op.partition ?? ""}`),
  ];
}

function showOperators() {
  const columns = operatorColumns();
  const collator = new Intl.Collator("en", { numeric: true });
  const ops = [...report.ops];
  let shown = ROWS_AT_ONCE;

  const showRows = () => {
    const wanted = byId("filter").value.toLowerCase();
    // A `*` stands for a number, as in the name of a layer.
    const pattern = new RegExp(wanted.replace(/[^\w*]/g, "\\$&").replaceAll("*", "(?:\\d+|\\*)"));
    const matches = ops.filter((op) => pattern.test(`${operatorName(op)} ${operatorPlace(op)} ${op.layer ?? ""}`.toLowerCase()));
    const row = (op) => element("tr", "", ...columns.map((it) => element("td", it.className, it.show(op))));
    byId("rows").replaceChildren(...matches.slice(0, shown).map(row));
    byId("more").hidden = matches.length <= shown;
    byId("count").textContent =
      `${grouped(Math.min(shown, matches.length))} of ${grouped(ops.length)}. What is fused into an operator counts towards it.`;
  };
  const sortBy = ({ className, value }, head) => {
    const isNumber = className === "number";
    const descends = head.ariaSort ? head.ariaSort === "ascending" : isNumber;
    const compare = isNumber ? (a, b) => a - b : collator.compare;
    ops.sort((a, b) => (descends ? -1 : 1) * compare(value(a), value(b)));
    for (const other of byId("columns").children) other.ariaSort = null;
    head.ariaSort = descends ? "descending" : "ascending";
    showRows();
  };

  const heads = columns.map((column) => {
    const head = element("th", column.className);
    if (column.name) {
      head.append(element("button", "", column.name));
      head.onclick = () => sortBy(column, head);
    }
    return head;
  });
  byId("columns").append(...heads);
  byId("filter").oninput = showRows;
  byId("more").onclick = () => {
    shown += ROWS_AT_ONCE;
    showRows();
  };
  const first = columns.findIndex((column) => column.className === "number");
  sortBy(columns[first], heads[first]);
}
