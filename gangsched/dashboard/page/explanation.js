// Why a gang waits, what would start it, what it has, and how its past runs ended.

import { element } from "./dom.js";
import { amounts, capitalized, clock, count, duration, instant, naturally, number, sentence, size } from "./format.js";
import { nodeList } from "./node.js";
import {
  badges,
  bar,
  commas,
  facts,
  gangLink,
  more,
  muted,
  nodeLink,
  pair,
  prose,
  section,
  start,
  swatch,
  tone,
} from "./parts.js";
import { borrowing } from "./queues.js";
import { gangId, waits } from "./view.js";

const MOST_NODES_WITH_DEVICES = 8;
const OUTCOMES = { Succeeded: "good", Failed: "bad", Evicted: "warn" };

/** What the view itself knows is shown at once. `answer` is null until it has come. */
export function explanation(view, gang, answer, suggestions) {
  const nodes = view.map?.nodes.filter((node) => node.shares.some((share) => share.gang === gang.id)) ?? [];
  return [
    // Where the details cover the page, they cover its notes too.
    view.notes.map((note) => element("p.notice.warn.covered", {}, prose(view, note))),
    element("div", {}, badges(gang), gang.message && element("p.message", {}, prose(view, gang.message))),
    gang.preempted &&
      !gang.message.includes(gang.preempted) &&
      element("p.notice.warn", {}, prose(view, sentence(gang.preempted))),
    gang.reservation && reservation(view, gang.reservation),
    suggestions,
    settings(view, gang),
    answer?.error && element("p.notice", {}, prose(view, answer.error)),
    answer?.runs?.length > 0 &&
      section(
        "Past runs",
        element(
          "ol.runs",
          {},
          answer.runs.toReversed().map((each) => run(view, each)),
        ),
      ),
    answer?.byFlavor?.length > 0 &&
      section(
        "On each flavor",
        answer.byFlavor.map((each) => flavor(view, each)),
      ),
    answer?.shapes?.length > 0 && section("Where it could go", answer.shapes.map(shape)),
    answer?.aheadCount > 0 && ahead(view, answer),
    places(gang, nodes),
    devices(gang, nodes),
    answer?.notes
      ?.filter((note) => !view.notes.includes(note))
      .map((note) => element("p.notice", {}, prose(view, note))),
  ];
}

function reservation(view, { message }) {
  return element(
    "p.reservation",
    {},
    element("i.swatch.hatched", {}),
    element("span", {}, prose(view, capitalized(message))),
  );
}

function settings(view, gang) {
  const [waited, ran] = [waits(gang) ? view.waited(gang) : null, view.ran(gang)];
  const queue = view.queues.find(({ name }) => name === gang.queue);
  const borrowed = queue && borrowing(view, queue);
  const { time, isGuess } = gang.start ?? {};
  return facts([
    [
      "Workload",
      gang.workloads.map(([kind, name]) => `${kind} ${name}`).join(", ") + (gang.isSuspended ? ", suspended" : ""),
    ],
    ["User", gang.user],
    ["Queue", [swatch(view.colour(gang.queue)), gang.queue, borrowed && muted(`, which borrows ${borrowed}`)]],
    ["Priority", number(gang.priority)],
    ["Place", gang.position && `${number(gang.position)} in line`],
    ["Members", `${number(gang.scheduled)} of ${number(gang.members)} bound, minimum ${number(gang.minimum)}`],
    ["Needs", amounts(gang.needs) || (!gang.scheduled && amounts(gang.requests))],
    ["Uses", gang.scheduled > 0 && amounts(gang.requests)],
    [gang.flavors.length > 1 ? "Flavors" : "Flavor", gang.flavors.join(", ")],
    ["Run time", gang.runtimeSeconds !== null && duration(gang.runtimeSeconds)],
    ["Waited", waited !== null && duration(waited)],
    ["Started", ran !== null && `${clock(gang.started)} (${duration(ran)} ago)`],
    ["Start", time && [isGuess && "about ", `${clock(time)}, `, start(view, gang)]],
    ["May reserve", gang.mayReserveAt && `from ${clock(gang.mayReserveAt, { seconds: true })}`],
  ]);
}

function run(view, { start: began, end, outcome, evictedFor, message }) {
  const badge = element(`span.badge.${OUTCOMES[outcome] ?? "plain"}`, {}, outcome);
  const cause = message ? prose(view, message) : evictedFor && ["for ", prose(view, evictedFor)];
  return element(
    "li",
    { title: `${clock(began)} to ${clock(end)}` },
    pair([badge, ` after ${duration(instant(end) - instant(began))}`], clock(end)),
    cause && element("p.muted", {}, cause),
  );
}

function flavor(view, entry) {
  const names = entry.flavors.map((name) => name || "nodes without a flavor").join(", ");
  const badge = element(`span.badge.${tone(entry)}`, {}, entry.reason);
  return element(
    "div.shape",
    {},
    pair(element("b", {}, names), badge),
    element("p.muted", {}, prose(view, entry.message)),
  );
}

function shape({ members, example, requests, nodes, constraints, fit }) {
  const filterCounts = constraints.map(({ constraint, removes, left }) => [
    pair(constraint, `removes ${number(removes)}, leaves ${number(left)}`),
    bar(left, nodes),
  ]);
  const title = `${number(members)} × (${amounts(requests) || "a pod slot"})`;
  return element(
    "div.shape",
    {},
    element("p", { title: `such as ${example}` }, element("b", {}, title)),
    pair("in the cluster", count(nodes, "node")),
    bar(nodes, nodes),
    filterCounts,
    element("p", {}, `What is left holds ${number(fit)} of them.`),
  );
}

function ahead(view, { ahead: first, aheadCount }) {
  const rows = first.map((gang) => pair([swatch(view.colour(gang.queue)), gangLink(gangId(gang))], size(gang.needs)));
  return section("Ahead of it", rows, more(aheadCount - first.length));
}

function places(gang, nodes) {
  const those = (isReserved) =>
    nodes.filter((node) =>
      node.shares.some((share) => share.gang === gang.id && (share.kind === "reserved") === isReserved),
    );
  const lists = { "Its nodes": those(false), "Reserved nodes": those(true) };
  return Object.entries(lists).map(([title, some]) => some.length > 0 && section(title, nodeList(some)));
}

function devices(gang, nodes) {
  const own = (node) => node.devices.filter(({ holders }) => holders.includes(gang.id));
  const having = nodes.filter((node) => own(node).length).sort((one, other) => naturally(one.name, other.name));
  const rows = having.slice(0, MOST_NODES_WITH_DEVICES).map((node) => {
    const byModel = [...Map.groupBy(own(node), ({ model }) => model)];
    const lists = byModel.map(([model, some]) => [
      `${some.length} × ${model} `,
      muted(`(${some.map(({ name }) => name).join(", ")})`),
    ]);
    return [nodeLink(node), commas(lists)];
  });
  return rows.length > 0 && section("Its devices", facts(rows), more(having.length - rows.length));
}
