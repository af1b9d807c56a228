// Where each node goes on the map: in a box for each value of a label, as large as the height allows.

import { naturally } from "./format.js";

const GAP = 8;
const TITLE = 22;
const LEAST_BOX = 96;
const SIZES = [[128, 62], [100, 56], ...[44, 34, 26, 20, 16, 13, 11, 9, 8].map((side) => [side, side])];

/** `label` is a place in the nodes' labels, or -1 for one group of all. */
export function grouped(nodes, label) {
  const key = (node) => `${node.labels.join(" ")} ${node.name}`;
  const sorted = nodes.map((node) => [key(node), node]).sort(([one], [other]) => naturally(one, other));
  const groups = Map.groupBy(
    sorted.map(([, node]) => node),
    (node) => (label < 0 ? "all nodes" : node.labels[label]),
  );
  return [...groups]
    .sort(([one], [other]) => (one === null) - (other === null) || naturally(one, other))
    .map(([value, members]) => ({ title: value ?? "without this label", nodes: members }));
}

export function layOut(groups, width) {
  const total = groups.reduce((sum, group) => sum + group.nodes.length, 0);
  const wanted = total > 500 ? 640 : 340;
  let plan;
  for (const size of SIZES) {
    const plans = [];
    for (let across = 1; across <= Math.min(groups.length, (width + GAP) / (LEAST_BOX + GAP)); across++) {
      plans.push(boxes(groups, width, across, size));
    }
    plan = plans.reduce((best, each) => (each.height < best.height ? each : best), boxes(groups, width, 1, size));
    if (plan.height <= wanted) break;
  }
  return { ...plan, width, cells: plan.boxes.flatMap((box) => cells(box, plan)) };
}

function boxes(groups, width, across, [pitchX, pitchY]) {
  const padding = across > 4 ? 5 : 8;
  const boxWidth = Math.floor((width + GAP) / across - GAP);
  const gap = pitchY > 40 ? 6 : pitchY > 15 ? 3 : 1;
  const columns = Math.floor((boxWidth - 2 * padding + gap) / pitchX);
  if (columns < 1) return { height: Infinity, boxes: [] };
  // Cells that carry names use what is left of a box's width.
  if (pitchX > pitchY) pitchX = Math.floor((boxWidth - 2 * padding + gap) / columns);
  const placed = [];
  let y = 0;
  for (let first = 0; first < groups.length; first += across) {
    const row = groups.slice(first, first + across);
    const lines = Math.ceil(Math.max(...row.map((group) => group.nodes.length)) / columns);
    const height = TITLE + lines * pitchY - gap + padding;
    placed.push(...row.map((group, place) => ({ ...group, x: place * (boxWidth + GAP), y, width: boxWidth, height })));
    y += height + GAP;
  }
  return { boxes: placed, height: Math.max(0, y - GAP), columns, pitchX, pitchY, gap, padding };
}

function cells(box, { columns, pitchX, pitchY, gap, padding }) {
  return box.nodes.map((node, place) => ({
    node,
    x: box.x + padding + (place % columns) * pitchX,
    y: box.y + TITLE + Math.floor(place / columns) * pitchY,
    width: pitchX - gap,
    height: pitchY - gap,
  }));
}

export function cellAt({ cells: all, pitchX, pitchY }, x, y) {
  return all.find((cell) => x >= cell.x && x < cell.x + pitchX && y >= cell.y && y < cell.y + pitchY);
}

/** The nearest cell in a direction, where straight ahead counts as nearer. */
export function neighbour(layout, from, [dx, dy]) {
  const ahead = (cell) => (cell.x - from.x) * dx + (cell.y - from.y) * dy;
  const cost = (cell) => ahead(cell) + 8 * Math.abs((cell.x - from.x) * dy + (cell.y - from.y) * dx);
  const candidates = layout.cells.filter((cell) => ahead(cell) > 0);
  return candidates.reduce((best, cell) => (cost(cell) < cost(best) ? cell : best), candidates[0]) ?? from;
}
