// What one node has, and who has it.

import { element } from "./dom.js";
import { amount, brief, clock, count, naturally, number } from "./format.js";
import { bar, bookingLink, commas, facts, gangLink, more, muted, nodeLink, pair, section, swatch } from "./parts.js";

const MOST_IN_TIP = 8;
const MOST_LISTED = 12;

/** `index` is a resource's place in the map's list. Reserved room is not in use. */
export const used = (node, index) =>
  node.shares.reduce((sum, share) => sum + (share.kind === "reserved" ? 0 : share.amounts[index]), 0);

/** What these nodes offer together. Devices that several of them reach count once. */
export function offered(map, nodes, index) {
  const sum = (places) => places.reduce((total, place) => total + map.common[place][index], 0);
  const reached = nodes.flatMap((node) => node.common);
  return nodes.reduce((total, node) => total + node.allocatable[index], 0) - sum(reached) + sum([...new Set(reached)]);
}

/** "3 of 8". How many requests a shareable device serves depends on their sizes. */
export function partOf(map, index, part, whole) {
  const resource = map.resources[index];
  return `${amount(resource, part)} of ${map.in_shares.includes(resource) ? "at most " : ""}${amount(resource, whole)}`;
}

export function nodeDetails(view, name, index) {
  const node = view.map?.nodes.find((each) => each.name === name);
  if (!node) return element("p.notice", {}, "No node of this name can be seen.");
  return [
    facts([
      ["State", node.cordoned && "cordoned"],
      ["Flavor", node.flavor],
      ["Taints", node.taints.join(", ")],
      ...node.bookings.map((each) => ["Booked", [bookingLink(each), `, ${clock(each.start)} to ${clock(each.end)}`]]),
      ...view.map.labels.map((label, place) => [label, node.labels[place] !== node.flavor && node.labels[place]]),
    ]),
    section(
      "In use",
      view.map.resources.map((_, each) => node.allocatable[each] > 0 && use(view, node, each)),
    ),
    node.shares.length > 0 && section(`Who has its ${brief(view.map.resources[index])}`, holders(view, node, index)),
    node.devices.length > 0 && section("Devices", devices(node)),
  ];
}

export function nodeList(nodes) {
  const links = nodes
    .toSorted((one, other) => naturally(one.name, other.name))
    .slice(0, MOST_LISTED)
    .map(nodeLink);
  return element(
    "p",
    {},
    commas(links),
    nodes.length > links.length && ` and ${number(nodes.length - links.length)} more`,
  );
}

function devices(node) {
  const holder = (id) => (id ? gangLink(id) : "in use");
  return [...Map.groupBy(node.devices, ({ model }) => model)].map(([model, some]) => [
    element("p", {}, element("b", {}, `${some.length} × ${model}`)),
    facts(some.map(({ name, holders: ids }) => [name, ids.length ? commas(ids.map(holder)) : muted("not allocated")])),
  ]);
}

export function nodeTip(view, node, index) {
  const rows = holders(view, node, index);
  return [
    pair(element("b", {}, node.name), node.cordoned ? "cordoned" : (node.flavor ?? node.labels[0])),
    use(view, node, index),
    rows.slice(0, MOST_IN_TIP),
    more(rows.length - MOST_IN_TIP),
    node.bookings
      .slice(0, 1)
      .map(({ name, start, end }) => element("p.muted", {}, `Booked: ${name}, ${clock(start)} to ${clock(end)}`)),
  ];
}

function use(view, node, index) {
  const { map } = view;
  const [part, whole] = [used(node, index), node.allocatable[index]];
  const common = node.common.reduce((sum, place) => sum + map.common[place][index], 0);
  return [
    pair(brief(map.resources[index]), partOf(map, index, part, whole)),
    bar(part, whole),
    common > 0 &&
      element("p.muted", {}, `Other nodes reach ${number(common)} of these too. Their use is not shown here.`),
  ];
}

function holders(view, node, index) {
  const isHeld = (share) => share.kind === "reserved";
  const order = (one, other) => isHeld(other) - isHeld(one) || other.amounts[index] - one.amounts[index];
  return node.shares.toSorted(order).map((share) => {
    const mark = isHeld(share) ? element("i.swatch.hatched", {}) : swatch(view.colour(share.queue));
    const size = amount(view.map.resources[index], share.amounts[index]);
    const state = share.kind === "running" ? "" : `, ${share.kind}`;
    const how = isHeld(share) ? "reserved" : `in ${count(share.pods, "pod")}${state}`;
    return pair([mark, share.gang ? gangLink(share.gang) : "other schedulers"], `${size} ${how}`);
  });
}
