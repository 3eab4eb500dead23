
const PLOT = { left: 72, right: 8, lane: 96 / activities.length, memoryTop: 114, axis: 22 };

function showTimeline() {
  if (!isChip) return;
  const canvas = byId("timeline");
  let now = 0;
  const run = slices.map(([cycles, activity, op, step, turns, allTiles, worstTile, stage]) => ({
    start: now,
    end: (now += cycles),
    activity,
    op: report.ops[op],
    stage,
    step,
    turns,
    mean: memory.tile_reserved_bytes + allTiles / (report.tiles - report.io_tiles),
    worst: memory.tile_reserved_bytes + worstTile,
  }));
  const whole = { start: 0, end: now || 1 };
  let view = whole;
  let drag = null;

  const plotWidth = () => canvas.clientWidth - PLOT.left - PLOT.right;
  const cycleAt = (x) => view.start + clamp((x - PLOT.left) / plotWidth(), 0, 1) * (view.end - view.start);
  const redraw = keepDrawn(canvas, (context, width, height) => {
    const columns = pixelColumns(run, view, Math.max(Math.floor(plotWidth()), 1));
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.translate(PLOT.left, 0);
    drawLanes(context, columns);
    drawLiveMemory(context, columns, largest(run.map((it) => Math.max(it.worst, it.mean))), height - PLOT.axis);
    drawTimeAxis(context, view, columns.length, height - PLOT.axis);
    if (drag) {
      context.fillStyle = "#8884";
      context.fillRect(drag.from - PLOT.left, 0, drag.to - drag.from, height - PLOT.axis);
    }
  });
  const zoom = (to) => {
    view = to;
    byId("unzoom").disabled = view === whole;
    redraw();
  };

  byId("unzoom").onclick = () => zoom(whole);
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { from: event.offsetX, to: event.offsetX };
  };
  canvas.onpointermove = (event) => {
    if (!drag) return;
    drag.to = event.offsetX;
    redraw();
  };
  canvas.onlostpointercapture = () => {
    const [start, end] = [drag.from, drag.to].map(cycleAt).sort((a, b) => a - b);
    const isWide = Math.abs(drag.to - drag.from) > 4 && end - start >= 1;
    drag = null;
    zoom(isWide ? { start, end } : view);
  };
  addTooltip(canvas, (x) => {
    const cycle = cycleAt(x);
    const slice = x >= PLOT.left && run.find((it) => it.end > cycle);
    return slice && describeSlice(slice);
  });
}

function describeSlice({ start, end, activity, op, stage, step, turns, worst, mean }) {
  const place = report.split.stages > 1 ? `stage ${stage}, ` : "";
  const repeats = turns > 1 ? ` in ${grouped(turns)} turns` : "";
  return [
    `${operatorName(op)}  ${operatorPlace(op)}`,
    `${place}step ${step}: ${activities[activity]}, ${grouped(end - start)} cycles${repeats}`,
    `live: ${bytes(worst)} on the worst tile, ${bytes(mean)} on average`,
  ];
}

// For each column of pixels, the share that each activity takes and the most that is live. So a
// step that is thinner than a pixel neither vanishes nor looks longer than it is.
function pixelColumns(run, view, width) {
  const columns = Array.from({ length: width }, () => ({ shares: activities.map(() => 0), worst: 0, mean: 0 }));
  const position = (cycle) => clamp(((cycle - view.start) / (view.end - view.start)) * width, 0, width);
  for (const slice of run) {
    const [from, to] = [position(slice.start), position(slice.end)];
    for (let x = Math.floor(from); x < to && from < to; x++) {
      const column = columns[x];
      column.shares[slice.activity] += Math.min(to, x + 1) - Math.max(from, x);
      column.worst = Math.max(column.worst, slice.worst);
      column.mean = Math.max(column.mean, slice.mean);
    }
  }
  return columns;
}

function drawLabel(context, text, x, y, align) {
  context.fillStyle = colour("faint");
  context.textAlign = align;
  context.fillText(text, x, y);
}

function drawLanes(context, columns) {
  activities.forEach((activity, lane) => {
    const [top, height] = [lane * PLOT.lane, PLOT.lane - 4];
    drawLabel(context, activity, -8, top + height / 2, "right");
    context.fillStyle = colour("page");
    context.fillRect(0, top, columns.length, height);
    context.fillStyle = colour(activity);
    columns.forEach(({ shares }, x) => {
      context.globalAlpha = Math.min(Math.sqrt(shares[lane]), 1);
      context.fillRect(x, top, 1, height);
    });
    context.globalAlpha = 1;
  });
}

function drawLiveMemory(context, columns, peak, bottom) {
  const capacity = memory.tile_capacity_bytes;
  // A small model would be a flat line under the capacity.
  const full = peak > capacity / 2 ? Math.max(peak, capacity) : peak || 1;
  const y = (count) => bottom - (count / full) * (bottom - PLOT.memoryTop);
  for (const count of [0, full / 2, full]) {
    drawLabel(context, bytes(count), -8, y(count), "right");
    context.fillStyle = colour("rule");
    context.fillRect(0, Math.round(y(count)), columns.length, 1);
  }
  context.fillStyle = colour("area");
  columns.forEach(({ mean }, x) => context.fillRect(x, y(mean), 1, bottom - y(mean)));
  context.strokeStyle = colour("line");
  context.lineWidth = 1.25;
  context.beginPath();
  columns.forEach(({ worst }, x) => context.lineTo(x + 0.5, y(worst)));
  context.stroke();

  if (capacity > full) return;
  context.fillStyle = colour("bad");
  for (let x = 0; x < columns.length; x += 8) context.fillRect(x, Math.round(y(capacity)), 4, 1);
  context.fillText("capacity", columns.length, y(capacity) - 7);
}

function drawTimeAxis(context, view, width, top) {
  const [start, end] = [view.start, view.end].map((cycle) => cycle / report.clock_hz);
  const rough = ((end - start) * 90) / width;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const spacing = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  for (let tick = Math.ceil(start / spacing); tick * spacing <= end; tick++) {
    const x = ((tick * spacing - start) / (end - start)) * width;
    drawLabel(context, scaled(tick * spacing, "s", 9), x, top + 14, x > width - 30 ? "right" : "center");
    context.fillRect(Math.round(x), top, 1, 5);
  }
}
