// The queue tree, with use against guarantee and limit.

import { byId, element, show } from "./dom.js";
import { amount, amounts, brief, number, percent, units } from "./format.js";
import { bar, muted, pair, prose, swatch } from "./parts.js";

export function showQueues(view) {
  const items = view.queues.map((queue) => item(view, queue));
  show(byId("queues"), items.length ? items : element("li.muted", {}, "No queue can be seen."));
}

/** What a queue uses beyond its guarantee, as in "8 nvidia.com/gpu". It is empty if that is nothing. */
export function borrowing(view, queue) {
  const borrowed = shown(view, queue).filter(({ resource, borrowed }) => borrowed && units(resource, borrowed) > 0);
  return amounts(Object.fromEntries(borrowed.map((use) => [use.resource, use.borrowed])));
}

function shown(view, queue) {
  const bounded = queue.resources.filter((use) => use.guaranteed !== null || use.limit !== null);
  return bounded.length ? bounded : queue.resources.filter((use) => use.resource === view.map?.resources[0]);
}

function item(view, queue) {
  const colour = view.colour(queue.name);
  const name = [
    swatch(colour),
    element("b", {}, queue.name),
    queue.weight !== 1 && muted(` weight ${number(queue.weight)}`),
  ];
  const trouble = queue.usable ? "warn" : queue.reason === "Held" ? "plain" : "bad";
  const isReady = queue.usable && ["Ready", ""].includes(queue.reason);
  return element(
    queue.depth > 0 ? "li.nested" : "li",
    { style: { "--depth": Math.max(0, queue.depth - 1) } },
    pair(name, `${number(queue.running)} running, ${number(queue.waiting)} waiting`),
    !isReady && element("p", {}, element(`span.badge.${trouble}`, {}, queue.reason), " ", prose(view, queue.message)),
    shown(view, queue).map((use) => meter(use, colour)),
  );
}

function meter({ resource, ...quantities }, colour) {
  const [used, guarantee, limit, borrowed] = ["used", "guaranteed", "limit", "borrowed"].map((field) =>
    quantities[field] ? units(resource, quantities[field]) : null,
  );
  const whole = Math.max(used, guarantee, limit);
  const bounds = Object.entries({ guarantee, limit }).filter(([, value]) => value !== null);
  const words = bounds.map(([kind, value]) => `${kind} ${amount(resource, value)}`).join(", ");
  const marks = bounds.map(([kind, value]) => element(`i.mark.${kind}`, { style: { left: percent(value, whole) } }));
  const loan = { left: percent(used - borrowed, whole), width: percent(borrowed, whole) };
  return element(
    "div.use",
    {},
    pair(
      [
        `${amount(resource, used)} ${brief(resource)}`,
        borrowed > 0 && [", ", element("b", {}, `borrows ${amount(resource, borrowed)}`)],
      ],
      words || "no guarantee, no limit",
    ),
    bounds.length > 0 && bar(used, whole, colour, borrowed > 0 && element("i.fill.borrowed", { style: loan }), marks),
  );
}
