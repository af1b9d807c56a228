// The queue tree, with use against guarantee and limit.

import { byId, element, show } from "./dom.js";
import { amount, brief, number, percent, units } from "./format.js";
import { bar, pair, swatch } from "./parts.js";

export function showQueues(view) {
  const items = view.queues.map((queue) => item(view, queue));
  show(byId("queues"), items.length ? items : element("li.muted", {}, "No queue can be seen."));
}

function item(view, queue) {
  const colour = view.colour(queue.name);
  const name = [swatch(colour), element("b", { title: queue.name }, queue.name)];
  if (queue.weight !== 1) name.push(element("span.muted", {}, ` weight ${number(queue.weight)}`));
  const bounded = queue.resources.filter((use) => use.guaranteed !== null || use.limit !== null);
  const main = queue.resources.filter((use) => use.resource === view.map?.resources[0]);
  return element(
    queue.depth > 0 ? "li.nested" : "li",
    { style: { "--depth": Math.max(0, queue.depth - 1) } },
    pair(name, `${number(queue.running)} running, ${number(queue.waiting)} waiting`),
    !queue.usable && element("p", {}, element("span.badge.bad", {}, queue.reason), " ", queue.message),
    (bounded.length ? bounded : main).map((use) => meter(use, colour)),
  );
}

function meter({ resource, ...quantities }, colour) {
  const [used, guarantee, limit] = [quantities.used, quantities.guaranteed, quantities.limit].map((quantity) =>
    quantity === null ? null : units(resource, quantity),
  );
  const whole = Math.max(used, guarantee, limit);
  const bounds = Object.entries({ guarantee, limit }).filter(([, value]) => value !== null);
  const words = bounds.map(([kind, value]) => `${kind} ${amount(resource, value)}`).join(", ");
  const marks = bounds.map(([kind, value]) => element(`i.mark.${kind}`, { style: { left: percent(value, whole) } }));
  return element(
    "div.use",
    {},
    pair(`${amount(resource, used)} ${brief(resource)}`, words || "no guarantee, no limit"),
    bounds.length > 0 && bar(used, whole, colour, marks),
  );
}
