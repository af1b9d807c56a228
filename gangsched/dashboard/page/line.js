// The gangs in the order in which they are tried. Only one page of them is ever in the document.

import { address, choose, selection, setting } from "./address.js";
import { byId, element, offer, show } from "./dom.js";
import { amounts, count, duration, number, size } from "./format.js";
import { badges, gangLink, muted, plainly, start, swatch } from "./parts.js";
import { roving } from "./roving.js";
import { waits } from "./view.js";

const PAGE = 100;
const YOURS = "*";
const STANDINGS = new Map([
  ["", ["All states", () => true]],
  ["waiting", ["Waiting", waits]],
  ["reserved", ["Reserved", (gang) => gang.reservation]],
  ["running", ["Running", (gang) => gang.phase === "Running"]],
]);

const [rows, search] = ["gangs", "search"].map(byId);
const markStop = roving(rows, stepOffThePage);

let view;
let filteredBy;
let matching = [];
let page = 0;

export function showLine(latest) {
  if (latest !== view || location.search !== filteredBy) {
    const link = rows.contains(document.activeElement) && document.activeElement;
    const focused = link && matching.find(({ id }) => isLinkTo(link, id));
    view = latest;
    filter();
    if (focused) turnToGang(focused.id);
  }
  page = Math.max(0, Math.min(page, Math.ceil(matching.length / PAGE) - 1));
  const [first, last] = [page * PAGE, Math.min((page + 1) * PAGE, matching.length)];
  const selected = selection().gang;
  show(
    rows,
    matching.slice(first, last).map((gang) => row(gang, gang.id === selected)),
  );
  markStop();
  byId("line").style.setProperty("--digits", number(view.waiting.length).length);
  show(byId("no-gangs"), view.gangs.length ? "No gang matches." : "No gang waits or runs.");
  show(byId("range"), `${number(first + 1)} to ${number(last)} of ${count(matching.length, "gang")}`);
  byId("no-gangs").hidden = matching.length > 0;
  byId("pager").hidden = matching.length <= PAGE;
  byId("previous").disabled = page === 0;
  byId("next").disabled = last === matching.length;
}

/** Brings a gang's row into the line's own view, without moving the window. Returns its link, if it has a row. */
export function reveal(id) {
  turnToGang(id);
  showLine(view);
  const link = [...rows.querySelectorAll("a")].find((each) => isLinkTo(each, id));
  if (link) {
    const [frame, box] = [byId("line"), link.closest("tr")].map((each) => each.getBoundingClientRect());
    const top = frame.top + byId("line").querySelector("thead").offsetHeight;
    byId("line").scrollTop += Math.min(0, box.top - top) + Math.max(0, box.bottom - frame.bottom);
  }
  return link;
}

const isLinkTo = (link, id) => link.getAttribute("href") === address("gang", id);

function turnToGang(id) {
  const place = matching.findIndex((gang) => gang.id === id);
  if (place >= 0) page = Math.floor(place / PAGE);
}

function filter() {
  filteredBy = location.search;
  const each = (names) => names.map((name) => [name, name]);
  const yours = view.hasHidden || setting("namespace") === YOURS ? [[YOURS, "Your namespaces"]] : [];
  const namespace = offer(byId("namespace"), [["", "All namespaces"], ...yours, ...each(view.namespaces)]);
  const isInNamespace = (gang) => (namespace === YOURS ? !gang.hidden : !namespace || gang.namespace === namespace);
  const queue = offer(byId("queue"), [["", "All queues"], ...each(view.queues.map(({ name }) => name))]);
  const standing = offer(
    byId("state"),
    [...STANDINGS].map(([value, [text]]) => [value, text]),
  );
  const text = setting("search") ?? "";
  if (search.value !== text) search.value = text;
  byId("clear").hidden = !(text || namespace || queue || standing);

  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const queues = view.subtree(queue);
  const stands = STANDINGS.get(standing)?.[1] ?? (() => false);
  matching = view.gangs.filter((gang) => {
    if (!isInNamespace(gang) || (queue && !queues.has(gang.queue)) || !stands(gang)) return false;
    const said = words.length && wordsOf(gang);
    return words.every((word) => said.includes(word));
  });
}

function wordsOf({ hidden, id, kind, workloads, user, flavors, reason, message }) {
  return hidden ? "" : [id, kind, workloads, user, flavors, reason, message].flat(2).join(" ").toLowerCase();
}

function row(gang, selected) {
  const [waited, ran] = [waits(gang) ? view.waited(gang) : null, view.ran(gang)];
  const asked = Object.keys(gang.needs).length ? gang.needs : gang.requests;
  const isShort = gang.scheduled > 0 && gang.scheduled < gang.minimum;
  const members =
    (isShort ? `${number(gang.scheduled)} of ` : "") + count(Math.max(gang.minimum, gang.scheduled), "pod");
  const flavors = gang.flavors.join(", ");
  return element(
    gang.hidden ? "tr.anonymous" : "tr",
    { "aria-current": selected && "true" },
    element("td.place.muted", {}, gang.position && number(gang.position)),
    element("td.gang", {}, gang.hidden ? gang.title : [gangLink(gang.id, gang.title), origin(gang)]),
    element("td.queue", {}, gang.queue && [swatch(view.colour(gang.queue)), gang.queue]),
    element(
      "td.size",
      { title: [amounts(asked), flavors].filter(Boolean).join(" on ") },
      element("div", {}, size(asked), " ", muted(members)),
      flavors && element("div.muted.clip", {}, flavors),
    ),
    element("td.why", { title: plainly(gang.message) }, badges(gang)),
    element("td.span.waited", {}, waited !== null && duration(waited)),
    element("td.span.start", {}, gang.start ? start(view, gang) : ran !== null && muted(`${duration(ran)} ago`)),
  );
}

/** Where a PodGroup has another name than its workload, both are told. */
function origin({ kind, workloads, isSuspended, namespace, user }) {
  const [first] = workloads;
  const others = workloads.length > 1 ? ` +${workloads.length - 1}` : "";
  const made = kind === "PodGroup" && first ? [kindTag(first[0]), ` ${first[1]}${others} · `] : [kindTag(kind), " "];
  return element("div.muted", {}, made, namespace, user && ` · ${user}`, isSuspended && " · suspended");
}

const kindTag = (kind) => element("span.kind", {}, kind);

function turnTo(wanted) {
  page = wanted;
  showLine(view);
  byId("line").scrollTop = 0;
}

function stepOffThePage(direction) {
  const edge = direction > 0 ? matching.slice((page + 1) * PAGE) : matching.slice(0, page * PAGE).reverse();
  const next = edge.find((gang) => !gang.hidden);
  if (next) reveal(next.id).focus();
}

search.addEventListener("input", () => choose({ search: search.value || null }));
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  rows.querySelector("a")?.focus();
});
byId("filters").addEventListener("input", () => turnTo(0));
byId("clear").addEventListener("click", () => {
  choose({ search: null, namespace: null, queue: null, state: null });
  search.focus();
  turnTo(0);
});
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));

rows.addEventListener("click", ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a")?.click();
});
