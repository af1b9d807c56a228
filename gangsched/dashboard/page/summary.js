// The figures at the top.

import { byId, element, show } from "./dom.js";
import { count, duration, number } from "./format.js";
import { gangLink, start } from "./parts.js";
import { gangId } from "./view.js";

const sum = (gangs, field) => gangs.reduce((total, gang) => total + gang[field], 0);
const least = (gangs, key) => gangs.reduce((best, gang) => (best && key(best) <= key(gang) ? best : gang), null);

export function showSummary(view) {
  const { waiting, running } = view;
  const oldest = least(waiting.filter((gang) => gang.waitSeconds !== null), (gang) => -gang.waitSeconds);
  const next = least(view.expected, (gang) => view.startsIn(gang));
  const link = (gang) => gangLink(gangId(gang), gang.name);
  show(
    byId("summary"),
    figure("Gangs waiting", number(waiting.length), count(sum(waiting, "members") - sum(waiting, "scheduled"), "pod")),
    figure("Gangs running", number(running.length), count(sum(running, "scheduled"), "pod")),
    figure("Longest wait", oldest ? duration(view.waited(oldest)) : "–", oldest ? link(oldest) : "nobody is in line"),
    figure("Next start", next ? start(view, next) : "–", next ? link(next) : "none is known"),
  );
}

function figure(title, value, detail) {
  const parts = [element("dt.muted", {}, title), element("dd.figure", {}, value), element("dd.muted.clip", {}, detail)];
  return element("div", {}, parts);
}
