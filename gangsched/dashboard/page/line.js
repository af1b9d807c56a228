// The gangs in the order in which they are tried. Only one page of them is ever in the document.

import { byId, element, offer, show } from "./dom.js";
import { count, duration, number } from "./format.js";
import { badges, gangLink, start, swatch } from "./parts.js";
import { selection } from "./selection.js";
import { gangId, waits } from "./view.js";

const PAGE = 100;
const STANDINGS = {
  "": () => true,
  waiting: waits,
  reserved: (gang) => gang.reservation,
  running: (gang) => gang.phase === "Running",
};

let view;
let matching = [];
let page = 0;

export function showLine(latest) {
  if (latest !== view) {
    view = latest;
    offer(byId("namespace"), [["", "All namespaces"], ...view.namespaces.map((name) => [name, name])]);
    offer(byId("queue"), [["", "All queues"], ...view.queues.map(({ name }) => [name, name])]);
    filter();
  }
  page = Math.max(0, Math.min(page, Math.ceil(matching.length / PAGE) - 1));
  const [first, last] = [page * PAGE, Math.min((page + 1) * PAGE, matching.length)];
  const selected = selection().gang;
  show(byId("gangs"), matching.slice(first, last).map((gang) => row(gang, gangId(gang) === selected)));
  show(byId("no-gangs"), view.gangs.length ? "No gang matches." : "No gang waits or runs.");
  show(byId("range"), `${number(first + 1)} to ${number(last)} of ${count(matching.length, "gang")}`);
  byId("no-gangs").hidden = matching.length > 0;
  byId("pager").hidden = matching.length <= PAGE;
  byId("previous").disabled = page === 0;
  byId("next").disabled = last === matching.length;
}

function filter() {
  const [text, namespace, queue, standing] = ["search", "namespace", "queue", "standing"].map((id) => byId(id).value);
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const queues = view.subtree(queue);
  matching = view.gangs.filter((gang) => {
    if ((namespace && gang.namespace !== namespace) || (queue && !queues.has(gang.queue))) return false;
    const said = `${gangId(gang)} ${gang.reason} ${gang.message}`.toLowerCase();
    return STANDINGS[standing](gang) && words.every((word) => said.includes(word));
  });
}

function row(gang, selected) {
  const waited = waits(gang) ? view.waited(gang) : null;
  return element(
    "tr",
    { "aria-current": selected },
    element("td.place.muted", {}, gang.position && number(gang.position)),
    element("td", {}, gangLink(gangId(gang), gang.name), " ", element("span.muted", {}, gang.namespace)),
    element("td.queue", { title: gang.queue }, swatch(view.colour(gang.queue)), gang.queue),
    element("td.size", {}, `${gang.scheduled}/${gang.minimum}`),
    element("td.span", {}, waited !== null && duration(waited)),
    element("td.why", { title: gang.message }, badges(gang)),
    element("td.span", {}, start(view, gang)),
  );
}

function turnTo(wanted) {
  page = wanted;
  showLine(view);
  byId("line").scrollTop = 0;
}

byId("filters").addEventListener("input", () => {
  filter();
  turnTo(0);
});
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));

byId("gangs").addEventListener("click", ({ target }) => {
  if (!target.closest("a")) target.closest("tr")?.querySelector("a").click();
});

byId("gangs").addEventListener("keydown", (event) => {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!sibling) return;
  event.preventDefault();
  event.target.closest("tr")[sibling]?.querySelector("a").focus();
});
