// Small pieces that several panels show.

import { address } from "./address.js";
import { element } from "./dom.js";
import { clock, duration, number, percent } from "./format.js";
import { isHidden } from "./view.js";

const CURED_BY_TIME = ["InsufficientCapacity", "BehindReservation", "QuotaExceeded", "NoPlacementFound"];
const UNDER_WAY = ["Preempting", "WaitingForVolumes", "WaitingForDevices", "WaitingForMembers", "Provisioning"];
export const ON_PURPOSE = ["Held", "Suspended"];
const KEPT_END = 12;
const MARKED = /(`[^`]{1,400}`|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z|[a-z0-9][\w-]{0,62}\/[\w./-]{0,400}\w)/;

export const tint = (colour) => ({ "--colour": colour });
export const swatch = (colour) => element("i.swatch", { style: tint(colour) });
export const muted = (...text) => element("span.muted", {}, text);
export const pair = (left, right) => element("div.pair", {}, element("span", {}, left), element("span", {}, right));
export const section = (title, ...body) => element("section", {}, element("h3", {}, title), body);
export const more = (left) => left > 0 && element("p.muted", {}, `and ${number(left)} more`);
export const commas = (items) => items.map((item, index) => [index > 0 && ", ", item]);
export const nodeLink = ({ name }) => element("a", { href: address("node", name) }, name);
export const bookingLink = ({ name }, text = name) => element("a", { href: address("booking", name) }, text);

export function gangLink(id, text = id) {
  if (isHidden(id)) return element("span.anonymous", {}, "another namespace's gang");
  return element("a", { href: address("gang", id), title: id }, text);
}

/** A name on one line. What does not fit is cut from the middle, since a sweep's names differ at the end. */
export function squeezed(name) {
  const [head, end] = [name.slice(0, -KEPT_END), name.slice(-KEPT_END)];
  return element("span.squeezed", {}, element("span.clip", {}, head), element("span", {}, end));
}

/** The server's words, with times in the page's zone, commands set off, and links to the gangs that they name. */
export function prose(view, text) {
  return text.split(MARKED).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part.startsWith("`")) return element("code", {}, part.slice(1, -1));
    if (part.includes("/")) return view?.byId.has(part) ? gangLink(part) : part;
    return Date.parse(part) ? element("time", { datetime: part, title: part }, clock(part, { seconds: true })) : part;
  });
}

export const plainly = (text) => element("p", {}, prose(null, text)).textContent;

export function bar(part, whole, colour = "var(--accent)", ...marks) {
  const fill = element("i.fill", { style: { width: percent(Math.min(part, whole), whole), ...tint(colour) } });
  return element("div.track", {}, fill, marks);
}

/** Rows of [term, value]. One without a value is left out. */
export function facts(rows) {
  const known = rows.filter(([, value]) => value?.length || value instanceof Node);
  return element(
    "dl.facts",
    {},
    known.map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]),
  );
}

export function badges(gang) {
  const mark = gang.reservation && element("i.swatch.hatched", { role: "img", title: "Room is reserved for it" });
  const text = gang.startsNow ? "Starting" : gang.reason || (gang.wouldStart ? "Would start" : gang.phase);
  return [element(`span.badge.${tone(gang)}`, {}, text), mark];
}

export function tone(gang) {
  if (gang.startsNow || UNDER_WAY.includes(gang.reason)) return "busy";
  if (ON_PURPOSE.includes(gang.reason)) return "plain";
  if (gang.reason) return CURED_BY_TIME.includes(gang.reason) ? "warn" : "bad";
  return { Running: "good", Failed: "bad" }[gang.phase] ?? "plain";
}

/** "in 2h". A guess is always called one. */
export function start(view, gang) {
  if (!gang.start) return "";
  const seconds = view.until(gang.start.at);
  if (!gang.start.isGuess) return seconds >= 1 ? `in ${duration(seconds)}` : gang.startsNow ? "now" : "due";
  const step = seconds > 3600 ? 600 : 60;
  const text = seconds >= 60 ? `~${duration(Math.floor(seconds / step) * step)}` : "soon";
  return [text, " ", element("span.guess", { title: "Guessed from past runs. It is no promise." }, "guess")];
}
