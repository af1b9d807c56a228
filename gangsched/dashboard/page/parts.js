// Small pieces that several panels show.

import { element } from "./dom.js";
import { duration, percent } from "./format.js";
import { address } from "./selection.js";

const CURED_BY_TIME = ["InsufficientCapacity", "BehindReservation", "QuotaExceeded", "NoPlacementFound"];
const UNDER_WAY = ["Preempting", "WaitingForVolumes", "WaitingForDevices", "WaitingForMembers", "Provisioning"];

export const gangLink = (id, text = id) => element("a", { href: address("gang", id), title: id }, text);
export const tint = (colour) => ({ "--colour": `var(${colour})` });
export const swatch = (colour) => element("i.swatch", { style: tint(colour) });
export const pair = (left, right) =>
  element("div.pair", {}, element("span.clip", {}, left), element("span", {}, right));
export const section = (title, ...body) => element("div", {}, element("h3", {}, title), body);

export function bar(part, whole, colour, ...marks) {
  const fill = element("i.fill", { style: { width: percent(Math.min(part, whole), whole), ...tint(colour) } });
  return element("div.track", {}, fill, marks);
}

/** Rows of [term, value]. One without a value is left out. */
export function facts(rows) {
  const known = rows.filter(([, value]) => value);
  return element("dl.facts", {}, known.map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]));
}

export function badges(gang) {
  const mark = gang.reservation && element("i.swatch.hatched", { role: "img", title: "Room is reserved for it" });
  const text = gang.startsNow ? "Starting" : gang.reason || gang.phase;
  return [element(`span.badge.${tone(gang)}`, {}, text), mark];
}

function tone(gang) {
  if (gang.startsNow || UNDER_WAY.includes(gang.reason)) return "busy";
  if (gang.reason) return CURED_BY_TIME.includes(gang.reason) ? "warn" : "bad";
  return { Running: "good", Failed: "bad" }[gang.phase] ?? "plain";
}

export function start(view, gang) {
  const seconds = view.startsIn(gang);
  if (seconds === null) return "";
  return seconds >= 1 ? `in ${duration(seconds)}` : gang.startsNow ? "now" : "due";
}
