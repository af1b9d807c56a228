// What one booking keeps, for whom, and who is there now.

import { element } from "./dom.js";
import { clock, duration, instant } from "./format.js";
import { nodeList } from "./node.js";
import { facts, gangLink, more, pair, prose, section, swatch } from "./parts.js";

const MOST_GANGS = 20;

export function bookingDetails(view, name) {
  const booking = view.bookings.find((each) => each.name === name);
  if (!booking) return element("p.notice", {}, "No booking has this name. It may have ended, or been deleted.");
  if (booking.invalid) return element("p.notice.bad", {}, "It has no effect: ", prose(view, booking.invalid));
  const [from, to] = [booking.start, booking.end].map((time) => view.until(instant(time)));
  return [
    element("p", {}, element(from ? "span.badge.busy" : "span.badge.good", {}, from ? "Upcoming" : "Active")),
    facts([
      ["For", booking.queues.join(", ") || "maintenance: no gang may run on its nodes"],
      ["From", `${clock(booking.start)}${from ? ` (in ${duration(from)})` : ""}`],
      ["Until", `${clock(booking.end)} (in ${duration(to)})`],
    ]),
    booking.nodes &&
      section("Its nodes", booking.nodes.length ? nodeList(booking.nodes) : "Its selector selects none."),
    inTheWay(view, booking),
  ];
}

function inTheWay(view, { nodes, queues }) {
  const admitted = new Set(queues.flatMap((queue) => [...view.subtree(queue)]));
  const shares = (nodes ?? []).flatMap((node) => node.shares);
  const others = shares.filter(({ kind, gang, queue }) => gang && kind !== "reserved" && !admitted.has(queue));
  const gangs = [...new Map(others.map(({ gang, queue }) => [gang, queue]))];
  const rows = gangs.slice(0, MOST_GANGS).map(([id, queue]) => pair([swatch(view.colour(queue)), gangLink(id)], queue));
  return rows.length > 0 && section("Evicted unless they end in time", rows, more(gangs.length - rows.length));
}
