const { names, sections } = data;
const LETTERS = ["A", "B"];
const SIDES = ["compute", "exchange"];

document.title = `${names.join(" and ")} · tilewright`;
byId("title").textContent = names.join(" and ");
byId("legend").append(...names.map((name, side) => legendEntry(SIDES[side], `${LETTERS[side]}: ${name}`)));

sections.forEach(({ heading, rows }, position) => {
  // The figures of the first section have different units, so each has its own scale.
  const most = (row) => largest(position === 0 ? row.numbers : rows.flatMap((it) => it.numbers)) || 1;
  const bars = (row) => row.numbers.map((number, side) => element("div", "stack", bar(number / most(row), SIDES[side])));
  const columns = [
    ["", "name", (row) => row.name],
    ...LETTERS.map((letter, side) => [letter, "figure", (row) => row.texts[side]]),
    ["Change", "number", (row) => element("span", row.change.startsWith("-") ? "better" : "over", row.change)],
    ["", "pair-bar", (row) => element("div", "sides", ...bars(row))],
  ];
  const table = element("table", "");
  fillTable(table, columns, rows);
  const capital = heading[0].toUpperCase() + heading.slice(1);
  byId("sections").append(element("section", "", element("h2", "", capital), element("div", "scrolling", table)));
});
