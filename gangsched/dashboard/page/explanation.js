// Why a gang waits, and what would start it.

import { element } from "./dom.js";
import { amounts, clock, count, duration, number } from "./format.js";
import { badges, bar, facts, gangLink, pair, section, start } from "./parts.js";
import { address } from "./selection.js";
import { gangId, waits } from "./view.js";

const MOST_NODES = 12;

/** What the view itself knows is shown at once. `answer` may come seconds later, and is null until then. */
export function explanation(view, id, answer) {
  const gang = view.byId.get(id) ?? answer?.gang;
  const pending = element("p.muted", {}, "Asking the engine…");
  const failure = answer?.error && element("p.notice", {}, answer.error);
  if (!gang) return failure || pending;
  return [
    element("div", {}, badges(gang), gang.message && element("p.message", {}, gang.message)),
    failure || (!answer && waits(gang) && pending),
    answer?.suggestions?.length > 0 && suggestions(answer.suggestions),
    settings(view, gang),
    answer?.shapes?.length > 0 && section("Where it could go", answer.shapes.map(shape)),
    answer?.aheadCount > 0 && ahead(answer),
    places(view, gangId(gang)),
    answer?.notes?.filter((note) => !view.notes.includes(note)).map((note) => element("p.notice", {}, note)),
  ];
}

function suggestions(all) {
  const items = all.map(({ text, evicts }) =>
    element("li", {}, text, evicts > 0 && element("span.muted", {}, ` (evicts ${count(evicts, "pod")})`)),
  );
  const title = all.length > 1 ? "Any one of these would start it" : "This would start it";
  return section(title, element("ul.suggestions", {}, items));
}

function settings(view, gang) {
  const held = gang.reservation;
  const waited = waits(gang) ? view.waited(gang) : null;
  return facts([
    ["Queue", `${gang.queue}, at priority ${gang.priority}`],
    ["Members", `${number(gang.scheduled)} of ${number(gang.members)} bound, minimum ${number(gang.minimum)}`],
    ["Needs", amounts(gang.needs)],
    ["Run time", gang.runtimeSeconds !== null && duration(gang.runtimeSeconds)],
    ["Waited", waited !== null && duration(waited)],
    ["Start", gang.expectedStart && `${clock(gang.expectedStart)} (${start(view, gang)})`],
    ["Reserved", held && `${count(held.nodes, "node")} (${held.purpose}) ${held.until ? `until ${clock(held.until)}` : "until it starts"}`],
    ["May reserve", gang.mayReserveAt && `from ${clock(gang.mayReserveAt)}`],
  ]);
}

function shape({ members, example, requests, nodes, constraints, fit }) {
  const filterCounts = constraints.map(({ constraint, removes, left }) => [
    element(
      "div.pair",
      {},
      element("span", {}, constraint),
      element("span", {}, `removes ${number(removes)}, leaves ${number(left)}`),
    ),
    bar(left, nodes, "--accent"),
  ]);
  const title = `${number(members)} × (${amounts(requests) || "a pod slot"})`;
  return element(
    "div.shape",
    {},
    element("p", { title: `such as ${example}` }, element("b", {}, title)),
    pair("in the cluster", count(nodes, "node")),
    bar(nodes, nodes, "--accent"),
    filterCounts,
    element("p", {}, `What is left holds ${number(fit)} of them.`),
  );
}

function ahead({ ahead: first, aheadCount }) {
  const rows = first.map((gang) => pair(gangLink(gangId(gang)), amounts(gang.needs).split(", ")[0]));
  const more = aheadCount - first.length;
  return section("Ahead of it", rows, more > 0 && element("p.muted", {}, `and ${number(more)} more`));
}

function places(view, id) {
  const nodes = view.map?.nodes.filter((node) => node.shares.some((share) => share.gang === id)) ?? [];
  const links = nodes
    .slice(0, MOST_NODES)
    .map(({ name }, index) => [index > 0 && ", ", element("a", { href: address("node", name) }, name)]);
  const more = nodes.length - links.length;
  return nodes.length > 0 && section("Its nodes", element("p", {}, links, more > 0 && ` and ${number(more)} more`));
}
