
// From the emptiest tile to the fullest. Red is kept for those that overflow.
const heat = (share) => `hsl(${180 + 45 * share} 62% ${88 - 44 * share}%)`;

function showTiles() {
  if (!isChip) return;
  const { bytes_by_tile: needs, tile_capacity_bytes: capacity, max_tile_bytes: most } = memory;
  const least = needs.reduce((a, b) => Math.min(a, b));
  const top = Math.min(most, capacity);
  const overflowing = needs.filter((need) => need > capacity).length;
  byId("least").textContent = bytes(least);
  byId("most").textContent = bytes(least > top ? most : top);
  byId("ramp").style.background =
    least > top ? "var(--bad)" : `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(heat)})`;
  byId("tile-note").textContent =
    (report.chips > 1 ? "This is the fullest chip. " : "") +
    `Tile ${memory.worst_tile}, outlined, needs ${(most / (needs.reduce((a, b) => a + b) / needs.length || 1)).toFixed(2)} times the mean.` +
    (overflowing ? ` Red tiles overflow: ${grouped(overflowing)} of ${grouped(needs.length)}.` : "");

  let grid;
  keepDrawn(byId("tiles"), (context, width, height) => {
    grid = tileGrid(needs.length, width, height);
    const gap = grid.height > 24 ? 3 : grid.height > 5 ? 1 : 0;
    const box = (tile) => [
      (tile % grid.columns) * grid.width,
      Math.floor(tile / grid.columns) * grid.height,
      grid.width - gap,
      grid.height - gap,
    ];
    const bad = colour("bad");
    needs.forEach((need, tile) => {
      context.fillStyle = need > capacity ? bad : heat((need - least) / (top - least || 1));
      context.fillRect(...box(tile));
    });
    const [x, y, boxWidth, boxHeight] = box(memory.worst_tile);
    context.strokeStyle = colour("exchange");
    context.lineWidth = 2;
    context.strokeRect(x + 1, y + 1, boxWidth - 2, boxHeight - 2);
  });
  addTooltip(byId("tiles"), (x, y) => {
    const tile = Math.floor(y / grid.height) * grid.columns + Math.floor(x / grid.width);
    return tile in needs && [`tile ${tile}: ${bytes(needs[tile])}, ${percent(needs[tile] / capacity)} of its memory`];
  });
}

// Nearly square cells, in rows of a multiple of 8, which suits the usual numbers of tiles.
function tileGrid(tiles, width, height) {
  const columns = Math.min(tiles, 8 * Math.ceil(Math.sqrt((tiles * width) / height) / 8 - 0.25) || 8);
  return { columns, width: width / columns, height: height / Math.ceil(tiles / columns) };
}
