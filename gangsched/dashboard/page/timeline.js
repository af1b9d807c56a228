// When gangs are expected to start, and how long they have said that they will run.

import { byId, element, show } from "./dom.js";
import { clock, count, duration, percent } from "./format.js";
import { gangLink, start, tint } from "./parts.js";
import { gangId } from "./view.js";

const MOST_ROWS = 12;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60);
const DAY = 86400;

export function showTimeline(view) {
  const known = view.expected.toSorted((one, other) => view.startsIn(one) - view.startsIn(other));
  const shown = known.slice(0, MOST_ROWS);
  const unknown = view.waiting.filter((gang) => view.startsIn(gang) === null).length;
  const remarks = [
    known.length > shown.length && `${count(known.length - shown.length, "more gang")} after these.`,
    unknown > 0 && `No start is known for ${count(unknown, "gang")}.`,
    unknown > 0 && !known.length && "Starts follow from the run times that running gangs declare.",
    !unknown && !known.length && "Nothing waits.",
  ].filter(Boolean);
  show(byId("timeline"), shown.length > 0 && chart(view, shown), element("p.muted", {}, remarks.join(" ")));
}

function chart(view, gangs) {
  // The starts are the subject, so a long run is cut off and does not squeeze them.
  const needed = Math.max(view.startsIn(gangs.at(-1)) * 1.4, 600) / 4;
  const step = STEPS.find((each) => each >= needed) ?? Math.ceil(needed / DAY) * DAY;
  const span = 4 * step;
  const ticks = (kind, text) =>
    [0, 1, 2, 3, 4].map((index) => element(kind, { style: { left: percent(index, 4) } }, text?.(index)));
  const row = (name, lane, when) => element("div.schedule", {}, name, element("div.lane", {}, lane), when);

  const axis = ticks("span.label", (index) => (index ? duration(index * step) : "now"));
  const rows = gangs.map((gang) => {
    const from = view.startsIn(gang);
    const runtime = gang.runtimeSeconds;
    const width = percent(Math.min(runtime ?? step, span - from), span);
    const style = { left: percent(from, span), width, ...tint(view.colour(gang.queue)) };
    const looks = [gang.reservation && "hatched", runtime === null && "open-ended", from + runtime > span && "cut"];
    const kind = ["i.fill", ...looks].filter(Boolean).join(".");
    const title = runtime === null ? "declares no run time" : `runs for ${duration(runtime)}`;
    return row(
      element("span.clip", {}, gangLink(gangId(gang), gang.name)),
      [ticks("i.tick"), element(kind, { style, title })],
      element("span.muted", { title: gang.expectedStart && clock(gang.expectedStart) }, start(view, gang)),
    );
  });
  return [row(element("span", {}), axis, element("span", {})), rows];
}
