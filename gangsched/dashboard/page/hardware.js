// How many devices there are of each flavor, who has them, and how many are free.

import { byId, element, show } from "./dom.js";
import { amount, brief, count, naturally, percent, sum } from "./format.js";
import { offered, partOf, used } from "./node.js";
import { pair, tint } from "./parts.js";

const MOST_FLAVORS = 12;

export function showHardware(view) {
  const kinds = (view.map?.resources ?? []).flatMap((resource, index) => {
    if (!resource.includes("/")) return [];
    const byFlavor = Map.groupBy(
      view.map.nodes.filter((node) => node.allocatable[index]),
      (node) => node.flavor ?? "",
    );
    const flavors = [...byFlavor].sort(([one], [other]) => !one - !other || naturally(one, other));
    const rest = flavors.splice(MOST_FLAVORS).flatMap(([, nodes]) => nodes);
    if (rest.length) flavors.push(["other flavors", rest]);
    const name = (flavor) => flavor || (flavors.length > 1 ? "no flavor" : count(flavors[0][1].length, "node"));
    const rows = flavors.map(([flavor, nodes]) => row(view, index, name(flavor), nodes));
    return [element("li", {}, element("h3", {}, brief(resource)), rows)];
  });
  byId("hardware").hidden = !kinds.length;
  show(byId("flavors"), kinds);
}

function row(view, index, name, nodes) {
  const { map } = view;
  const whole = offered(map, nodes, index);
  const taken = (node) =>
    Math.min(
      node.allocatable[index],
      sum(node.shares, (share) => share.amounts[index]),
    );
  const open = nodes.filter((node) => !node.cordoned && !node.bookings.some((booking) => booking.isActive));
  const free = Math.max(0, offered(map, open, index) - sum(open, taken));
  const reserved = sum(open, (node) => Math.max(0, taken(node) - used(node, index)));
  const inUse = sum(nodes, (node) => used(node, index));
  const closed = Math.max(0, whole - inUse - reserved - free);
  const idle = open.filter((node) => !taken(node)).length;

  const shares = nodes.flatMap((node) => node.shares).filter((share) => share.kind !== "reserved");
  const byColour = [...Map.groupBy(shares, (share) => view.colour(share.queue))].sort(([one], [other]) =>
    naturally(one, other),
  );
  const piece = (kind, part, style) => part > 0 && element(kind, { style: { width: percent(part, whole), ...style } });
  const of = (value) => amount(map.resources[index], value);
  const words = [
    `${partOf(map, index, inUse, whole)} in use`,
    reserved > 0 && `${of(reserved)} reserved`,
    closed > 0 && `${of(closed)} cordoned or booked`,
    idle > 0 && `${count(idle, "whole node")} free`,
  ];
  return element(
    "div.flavor",
    {},
    pair(element("b", {}, name), element(free ? "b.free" : "span", {}, `${of(free)} free`)),
    element(
      "div.stack",
      {},
      byColour.map(([colour, some]) =>
        piece(
          "i",
          sum(some, (share) => share.amounts[index]),
          tint(colour),
        ),
      ),
      piece("i.hatched", reserved),
      piece("i.closed", closed),
    ),
    element("p.muted", {}, words.filter(Boolean).join(", ")),
  );
}
