// What one node has, and who has it.

import { element } from "./dom.js";
import { amount, count, number } from "./format.js";
import { bar, facts, gangLink, pair, section, swatch } from "./parts.js";

const MOST_IN_TIP = 8;

/** `index` is a resource's place in the map's list. Reserved room is not in use. */
export const used = (node, index) =>
  node.shares.reduce((sum, share) => sum + (share.kind === "reserved" ? 0 : share.amounts[index]), 0);

export function nodeDetails(view, name, index) {
  const node = view.map?.nodes.find((each) => each.name === name);
  if (!node) return element("p.notice", {}, "No node of this name can be seen.");
  return [
    facts([
      ["State", node.cordoned && "cordoned"],
      ["Taints", node.taints.join(", ")],
      ...view.map.labels.map((label, place) => [label, node.labels[place]]),
    ]),
    section("In use", view.map.resources.map((_, each) => node.allocatable[each] > 0 && use(view, node, each))),
    node.shares.length > 0 && section(`Who has its ${view.map.resources[index]}`, holders(view, node, index)),
  ];
}

export function nodeTip(view, node, index) {
  const rows = holders(view, node, index);
  const more = rows.length - MOST_IN_TIP;
  return [
    pair(element("b", {}, node.name), node.cordoned ? "cordoned" : node.labels[0]),
    use(view, node, index),
    rows.slice(0, MOST_IN_TIP),
    more > 0 && element("p.muted", {}, `and ${number(more)} more`),
  ];
}

function use(view, node, index) {
  const resource = view.map.resources[index];
  const [part, whole] = [used(node, index), node.allocatable[index]];
  return [pair(resource, `${amount(resource, part)} of ${amount(resource, whole)}`), bar(part, whole, "--accent")];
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
