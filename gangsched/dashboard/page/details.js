// The panel for the selected gang, node or booking. It asks for a gang's explanation again with each new view.

import { selection } from "./address.js";
import { bookingDetails } from "./booking.js";
import { explain } from "./connection.js";
import { byId, element, show } from "./dom.js";
import { explanation } from "./explanation.js";
import { shownResource } from "./map.js";
import { nodeDetails } from "./node.js";
import { gangLink, muted, pair } from "./parts.js";
import { stopSuggesting, suggestions } from "./suggestions.js";
import { isHidden } from "./view.js";

const MOST_OFFERED = 10;

let view;
/** The open gang: its id, how it was last seen, and the question about it with its answer. */
let opened = {};

export function showDetails(latest = view) {
  view = latest;
  const { gang, node, booking } = selection();
  if (gang !== opened.id) open(gang);
  byId("details").hidden = !gang && !node && !booking;
  if (gang) showGang(gang);
  else if (node) fill("Node", node, nodeDetails(view, node, shownResource()));
  else if (booking) fill("GangBooking", booking, bookingDetails(view, booking));
}

function fill(kind, title, body) {
  show(byId("details-kind"), kind);
  show(byId("details-title"), title);
  show(byId("details-body"), body);
}

function open(id) {
  opened.asking?.abort();
  stopSuggesting();
  opened = { id };
}

function showGang(id) {
  if (isHidden(id))
    return fill("", "Another namespace's gang", element("p.notice", {}, "You may not read its namespace."));
  const named = view.byId.get(id);
  const uid = opened.seen?.uid;
  const gang = uid && named?.uid ? view.gangs.find((each) => each.uid === uid && each.id === id) : named;
  if (!gang) {
    stopSuggesting();
    const [namespace, ...name] = id.split("/");
    return fill(namespace, opened.seen?.title ?? name.join("/"), absence(id, named));
  }
  opened.seen = { title: gang.title, uid: gang.uid || uid };
  if (!opened.asking && opened.about !== view && performance.now() >= (opened.retryAt ?? 0)) ask(opened);
  const body = explanation(view, gang, opened.answer, suggestions(view, gang, showDetails));
  fill(`${gang.kind} in ${gang.namespace}`, gang.title, body);
}

/** Another gang is never shown in its place, but those that the name could mean are offered. */
function absence(id, successor) {
  const [namespace, name] = [id.split("/")[0], id.split("/").at(-1)];
  const isMeant = (gang) => gang.title === name || gang.workloads.some(([, each]) => each === name);
  const others = view.gangs.filter((gang) => gang.namespace === namespace && gang !== successor && isMeant(gang));
  const cause = opened.seen
    ? "This gang is gone. It has ended or was deleted."
    : "No such gang can be seen. It may be gone, or in a namespace that you may not read.";
  return [
    element("p.notice", {}, cause),
    successor &&
      element(
        "p",
        {},
        "A new gang has its name. ",
        element("button.link", { id: "successor", type: "button" }, "Show that one"),
      ),
    others.length > 0 &&
      element(
        "div",
        {},
        element("h3", {}, "Of the same name"),
        others.slice(0, MOST_OFFERED).map((gang) => pair(gangLink(gang.id, gang.title), muted(gang.kind))),
      ),
  ];
}

async function ask(own) {
  const about = view;
  own.asking = new AbortController();
  try {
    const answer = await explain(own.id, own.asking.signal);
    // The server may know by now that the gang has gone, and take the name for a workload's.
    if (`${answer.gang.namespace}/${answer.gang.name}` === own.id) own.answer = answer;
    own.about = about;
  } catch (failure) {
    own.answer = { ...own.answer, error: failure.message };
    if (failure.retryAfter) own.retryAt = performance.now() + 1000 * failure.retryAfter;
    else own.about = about;
  }
  own.asking = null;
  if (own === opened) showDetails();
}

byId("details-body").addEventListener("click", ({ target }) => {
  if (target.id === "successor") open(opened.id);
  else if (target.id === "try-again") stopSuggesting();
  else return;
  byId("details").focus({ preventScroll: true });
  showDetails();
});
