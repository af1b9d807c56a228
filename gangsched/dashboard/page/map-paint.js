// Draws the map. A node fills from the left with what its pods use, and what is reserved is hatched along its foot.

import { offered, partOf, used } from "./node.js";
import { isHidden } from "./view.js";

const MOST_PIXELS = 16000;
const ON_COLOUR = "#0b0e16";
export const isFaint = (share) => share.kind === "starting" || share.kind === "leaving";

/** `resource` is a place in the map's list, and `selected` names a gang, a node or a booking. */
export function paint(canvas, layout, view, resource, selected) {
  // Browsers draw nothing at all on a canvas that is too tall.
  const scale = Math.min(devicePixelRatio, MOST_PIXELS / layout.height);
  [canvas.width, canvas.height] = [layout.width * scale, layout.height * scale];
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.textBaseline = "middle";
  const style = getComputedStyle(canvas);
  const family = style.fontFamily;
  const font = (weight) => `${weight} 11px ${family}`;
  const known = {};
  const colour = (name) => (known[name] ??= style.getPropertyValue(name));
  const queueColour = (queue) => view.colours.get(queue) ?? colour("--foreign");

  const isSelected = (share) => selected.gang && share.gang === selected.gang;
  const isLit = ({ node }) =>
    node.name === selected.node ||
    node.shares.some(isSelected) ||
    node.bookings.some(({ name }) => name === selected.booking);
  const lit = new Set(layout.cells.filter(isLit));
  const dims = !selected.node && lit.size > 0;
  const hatching = hatch(pen, colour);

  function write(text, x, y, room, ink, weight = 400) {
    pen.font = font(weight);
    // Names often differ only at the end, so it is the middle that goes.
    let shown = text;
    for (
      let kept = Math.min(text.length - 1, Math.floor(room / 4));
      kept > 0 && pen.measureText(shown).width > room;
      kept--
    ) {
      shown = `${text.slice(0, Math.floor(kept / 2))}…${text.slice(-Math.ceil(kept / 2))}`;
    }
    pen.fillStyle = ink;
    pen.fillText(shown, x, y);
    return pen.measureText(shown).width;
  }

  function panel({ x, y, width, height }, radius, fill) {
    pen.beginPath();
    pen.roundRect(x, y, width, height, radius);
    pen.fillStyle = fill;
    pen.fill();
  }

  function drawBox(box) {
    panel(box, 7, colour("--well"));
    const [x, y, room] = [box.x + layout.padding, box.y + 12, box.width - 2 * layout.padding];
    const taken = write(box.title, x, y, room, colour("--ink"), 600) + 5;
    pen.font = font(400);
    const part = box.nodes.reduce((sum, node) => sum + used(node, resource), 0);
    const whole = offered(view.map, box.nodes, resource);
    const texts = [`${partOf(view.map, resource, part, whole)} in use`, `${Math.round((100 * part) / whole)}%`];
    const text = whole > 0 && texts.find((each) => pen.measureText(each).width <= room - taken);
    if (text) write(text, x + taken, y, room - taken, colour("--muted"));
  }

  function drawShares(shares, node, { x, y, width, height }, named) {
    const whole = Math.max(
      node.allocatable[resource],
      shares.reduce((sum, share) => sum + share.amounts[resource], 0),
    );
    const alpha = pen.globalAlpha;
    for (const share of shares.filter((each) => each.amounts[resource] > 0)) {
      const length = (width * share.amounts[resource]) / whole;
      const held = share.kind === "reserved";
      pen.globalAlpha = alpha * (isFaint(share) ? 0.45 : 1);
      pen.fillStyle = held ? hatching : queueColour(share.queue);
      pen.fillRect(x, y, named && length > 3 ? length - 1 : length, height);
      pen.globalAlpha = alpha;
      if (named && length > 30) {
        const name = !share.gang
          ? "other"
          : isHidden(share.gang)
            ? (share.queue ?? "")
            : (view.byId.get(share.gang)?.title ?? "");
        const ink = isFaint(share) || alpha < 1 ? colour("--ink") : ON_COLOUR;
        if (held) {
          pen.font = font(500);
          pen.fillStyle = colour("--held-ground");
          pen.fillRect(x, y, Math.min(pen.measureText(name).width + 8, length - 10), height);
        }
        pen.globalAlpha = Math.max(alpha, 0.75);
        write(name, x + 4, y + height / 2 + 0.5, length - (held ? 16 : 7), ink, 500);
        pen.globalAlpha = alpha;
      }
      x += length;
    }
  }

  function drawCell(cell) {
    const { node } = cell;
    const named = cell.width > cell.height;
    const tank = named ? { ...cell, y: cell.y + 18, height: cell.height - 18 } : cell;
    const held = node.shares.filter((share) => share.kind === "reserved" && share.amounts[resource] > 0);
    const assigned = node.shares.filter((share) => share.kind !== "reserved");
    assigned.sort((one, other) => view.colour(one.queue).localeCompare(view.colour(other.queue)));
    const foot = held.length ? Math.ceil(tank.height * 0.45) : 0;

    pen.globalAlpha = dims && !lit.has(cell) ? (named ? 0.5 : 0.3) : 1;
    if (named)
      write(node.name, cell.x + 2, cell.y + 9, cell.width - (node.bookings.length ? 16 : 4), colour("--muted"));
    if (node.allocatable[resource]) {
      pen.fillStyle = colour("--free");
      pen.fillRect(tank.x, tank.y, tank.width, tank.height);
    } else {
      pen.strokeStyle = colour("--free");
      pen.strokeRect(tank.x + 0.5, tank.y + 0.5, tank.width - 1, tank.height - 1);
    }
    drawShares(assigned, node, { ...tank, height: tank.height - foot }, named);
    drawShares(held, node, { ...tank, y: tank.y + tank.height - foot, height: foot }, named);
    if (node.cordoned) {
      pen.strokeStyle = colour("--ink");
      pen.beginPath();
      pen.moveTo(tank.x, tank.y + tank.height);
      pen.lineTo(tank.x + tank.width, tank.y);
      pen.stroke();
    }
    if (node.bookings.length)
      drawCorner(
        cell,
        named,
        node.bookings.some(({ isActive }) => isActive),
      );
  }

  function drawCorner({ x, y, width }, named, isActive) {
    const [side, right, top] = named ? [9, x + width - 2, y + 4] : [Math.min(9, width / 2), x + width, y];
    pen.beginPath();
    pen.moveTo(right - side, top);
    pen.lineTo(right, top);
    pen.lineTo(right, top + side);
    pen.closePath();
    pen.fillStyle = colour(isActive ? "--ink" : "--card");
    pen.strokeStyle = colour("--ink");
    pen.fill();
    pen.stroke();
  }

  layout.boxes.forEach(drawBox);
  layout.cells.forEach(drawCell);
  pen.globalAlpha = 1;
  pen.strokeStyle = colour("--ink");
  pen.lineWidth = layout.gap > 1 ? 1.5 : 1;
  for (const { x, y, width, height } of lit) {
    const out = layout.gap > 3 ? 1.5 : 0.5;
    pen.strokeRect(x - out, y - out, width + 2 * out, height + 2 * out);
  }
}

function hatch(pen, colour) {
  const tile = new OffscreenCanvas(4, 4);
  const tilePen = tile.getContext("2d");
  tilePen.fillStyle = colour("--held-ground");
  tilePen.fillRect(0, 0, 4, 4);
  tilePen.fillStyle = colour("--held");
  for (let step = 0; step < 4; step++) tilePen.fillRect(step, 3 - step, 1, 1);
  return pen.createPattern(tile, "repeat");
}
