// The figures at the top.

import { byId, element, show } from "./dom.js";
import { count, duration, number, sum } from "./format.js";
import { gangLink, ON_PURPOSE, squeezed, start } from "./parts.js";

export function showSummary(view) {
  const { waiting, running } = view;
  const longer = (best, gang) => ((gang.waitSeconds ?? -1) > (best?.waitSeconds ?? -1) ? gang : best);
  const oldest = waiting.filter((gang) => !ON_PURPOSE.includes(gang.reason)).reduce(longer, null);
  const [next] = view.expected;
  const link = (gang) => gangLink(gang.id, squeezed(gang.title));
  const nobody = waiting.length ? "none is known" : "nobody is in line";
  show(
    byId("summary"),
    figure(
      "Gangs waiting",
      number(waiting.length),
      count(
        sum(waiting, (gang) => gang.members - gang.scheduled),
        "pod",
      ),
    ),
    figure(
      "Gangs running",
      number(running.length),
      count(
        sum(running, (gang) => gang.scheduled),
        "pod",
      ),
    ),
    figure(
      view.hasHidden ? "Your longest wait" : "Longest wait",
      oldest ? duration(view.waited(oldest)) : "–",
      oldest ? link(oldest) : nobody,
    ),
    figure(
      view.hasHidden ? "Your next start" : "Next start",
      next ? start(view, next) : "–",
      next ? link(next) : nobody,
    ),
  );
}

function figure(title, value, detail) {
  const parts = [element("dt.muted", {}, title), element("dd.figure", {}, value), element("dd.muted.clip", {}, detail)];
  return element("div", {}, parts);
}
