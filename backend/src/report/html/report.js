const { title, report, activities, slices } = data;
const { memory } = report;
const isChip = report.cycles !== null;
const shareOfRun = (cycles) => percent(cycles / (report.cycles.total || 1));
const operatorName = (op) => (op.label === null ? op.operator : `${op.operator} “${op.label}”`);
const operatorPlace = (op) => op.node ?? op.source;

// A bar of cycles by activity, whose full width stands for `full` cycles.
function stack(cycles, full) {
  const parts = activities.map((activity) => {
    const part = bar(cycles[activity] / (full || 1), activity);
    part.title = `${activity}: ${grouped(cycles[activity])} cycles`;
    return part;
  });
  return element("div", "stack", ...parts);
}

