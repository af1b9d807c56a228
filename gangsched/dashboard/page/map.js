// The map of the nodes: its controls, its legend, and the pointer and the keys on it.

import { address, selection } from "./address.js";
import { FOREIGN } from "./colours.js";
import { byId, element, offer, show } from "./dom.js";
import { brief } from "./format.js";
import { cellAt, grouped, layOut, neighbour } from "./map-layout.js";
import { isFaint, paint } from "./map-paint.js";
import { nodeTip } from "./node.js";
import { swatch } from "./parts.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [canvas, frame, tip, cursor] = ["map", "map-frame", "tip", "cursor"].map(byId);

let view;
let layout;
let pointed;
let opened;

export const shownResource = () => Math.max(0, view?.map?.resources.indexOf(byId("resource").value) ?? 0);

export function showMap(latest) {
  view = latest;
  byId("nodes").hidden = !view.map;
  if (!view.map) return;
  offer(
    byId("resource"),
    view.map.resources.map((name) => [name, brief(name)]),
  );
  offer(byId("grouping"), [...view.map.labels.map((name) => [name, name]), ["", "no label"]]);
  frame.hidden = byId("legend").hidden = !view.map.nodes.length;
  byId("no-nodes").hidden = !frame.hidden;
  showLegend();
  arrange();
}

export function repaintMap() {
  if (layout && view.map) paint(canvas, layout, view, shownResource(), selection());
}

function arrange() {
  if (!view?.map || !frame.clientWidth) return;
  layout = layOut(grouped(view.map.nodes, view.map.labels.indexOf(byId("grouping").value)), frame.clientWidth);
  repaintMap();
  point(layout.cells.find((cell) => cell.node.name === pointed?.node.name));
}

function showLegend() {
  const shares = view.map.nodes.flatMap((node) => node.shares);
  const queues = new Set(shares.filter((share) => share.kind !== "reserved").map((share) => share.queue));
  const entries = [
    ...view.queues.filter(({ name }) => queues.has(name)).map(({ name }) => [swatch(view.colour(name)), name]),
    queues.has(undefined) && [swatch(FOREIGN), "other schedulers"],
    shares.some(isFaint) && [element("i.swatch.faint", {}), "starting or leaving"],
    [element("i.swatch.hatched", {}), "reserved"],
    [swatch("var(--free)"), "free"],
    view.map.nodes.some((node) => node.cordoned) && [element("i.swatch.crossed", {}), "cordoned"],
    view.bookings.some((each) => !each.invalid && each.isActive) && [
      element("i.swatch.corner.active", {}),
      "booked now",
    ],
    view.bookings.some((each) => !each.invalid && !each.isActive) && [element("i.swatch.corner", {}), "booked later"],
  ];
  show(
    byId("legend"),
    entries.map((entry) => entry && element("li", {}, entry)),
  );
}

function point(cell) {
  pointed = cell;
  tip.hidden = cursor.hidden = !cell;
  canvas.style.cursor = cell ? "pointer" : "";
  if (!cell) return;
  const pixels = (sizes) => Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, `${size}px`]));
  Object.assign(cursor.style, pixels({ left: cell.x, top: cell.y, width: cell.width, height: cell.height }));
  show(tip, nodeTip(view, cell.node, shownResource()));
  const box = cursor.getBoundingClientRect();
  const fitsBelow = box.bottom + tip.offsetHeight + 16 < innerHeight;
  const left = Math.max(8, Math.min(box.left, innerWidth - tip.offsetWidth - 24));
  Object.assign(tip.style, pixels({ left, top: fitsBelow ? box.bottom + 8 : box.top - tip.offsetHeight - 8 }));
}

function open(cell) {
  if (cell) location.hash = address("node", (opened = cell.node.name));
}

canvas.addEventListener("pointermove", (event) => point(cellAt(layout, event.offsetX, event.offsetY)));
canvas.addEventListener("click", (event) => open(cellAt(layout, event.offsetX, event.offsetY)));
canvas.addEventListener("pointerleave", () => point(null));
canvas.addEventListener("blur", () => point(null));
canvas.addEventListener("focus", () => {
  // A click focuses the map too, and has a place of its own.
  if (canvas.matches(":focus-visible"))
    point(pointed ?? layout.cells.find(({ node }) => node.name === opened) ?? layout.cells[0]);
});
canvas.addEventListener("keydown", (event) => {
  if (event.key === "Enter") open(pointed);
  if (!DIRECTIONS[event.key]) return;
  event.preventDefault();
  point(pointed ? neighbour(layout, pointed, DIRECTIONS[event.key]) : layout.cells[0]);
  cursor.scrollIntoView({ block: "nearest" });
});

addEventListener("scroll", () => pointed && point(pointed));
new ResizeObserver(() => frame.clientWidth !== layout?.width && requestAnimationFrame(arrange)).observe(frame);
byId("grouping").addEventListener("change", arrange);
byId("resource").addEventListener("change", repaintMap);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaintMap);
