// When gangs are expected or guessed to start, how long they have said that they will run, and when nodes are booked.

import { byId, element, show } from "./dom.js";
import { clock, count, duration, instant, percent } from "./format.js";
import { bookingLink, gangLink, squeezed, start, tint } from "./parts.js";
import { roving } from "./roving.js";

const MOST_GANGS = 12;
const MOST_BOOKINGS = 6;
const MOST_AWAITED = 4;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * 60);
const DAY = 86400;
const TICKS = [0, 1, 2, 3, 4];

const markStop = roving(byId("timeline"));

export function showTimeline(view) {
  const valid = view.bookings.filter(({ invalid }) => !invalid);
  const [gangs, bookings] = [view.expected.slice(0, MOST_GANGS), valid.slice(0, MOST_BOOKINGS)];
  const unknown = view.waiting.filter((gang) => !gang.start && !gang.hidden).length;
  const later = [view.expected.length - gangs.length, valid.length - bookings.length];
  const remarks = [
    later[0] > 0 && `${count(later[0], "more gang")} after these. `,
    later[1] > 0 && `${count(later[1], "more booking")} after these. `,
    unknown > 0 && `No start is known for ${count(unknown, "gang")}. `,
    view.waiting.some((gang) => gang.hidden) && "Other namespaces' starts are not shown. ",
    !view.waiting.length && "Nothing waits. ",
    view.bookings.map((each) => each.invalid && ["The booking ", bookingLink(each), " is invalid. "]),
  ];
  const lanes = [
    ...awaited(view).map((gang) => ofRunning(view, gang)),
    ...gangs.map((gang) => ofGang(view, gang)),
    ...bookings.map((booking) => ofBooking(view, booking)),
  ];
  show(byId("timeline"), lanes.length > 0 && chart(lanes), element("p.muted", {}, remarks));
  markStop();
}

/** The running gangs for whose declared end some reservation waits. */
function awaited(view) {
  const ids = new Set(view.waiting.flatMap((gang) => gang.reservation?.waitsFor ?? []));
  const gangs = [...ids].map((id) => view.byId.get(id));
  return gangs.filter((gang) => gang?.started && gang.runtimeSeconds !== null).slice(0, MOST_AWAITED);
}

function ofRunning(view, gang) {
  const left = view.until(instant(gang.started) + gang.runtimeSeconds);
  return {
    name: gangLink(gang.id, squeezed(gang.title)),
    from: 0,
    length: left,
    look: "running",
    colour: view.colour(gang.queue),
    text: "runs, and is waited for",
    when: left >= 1 ? `${duration(left)} left` : "overdue",
  };
}

function ofGang(view, gang) {
  const runtime = gang.runtimeSeconds;
  const starts = gang.start.time
    ? `${gang.start.isGuess ? "may start about" : "starts at"} ${clock(gang.start.time)}`
    : "starts now";
  return {
    name: gangLink(gang.id, squeezed(gang.title)),
    from: view.until(gang.start.at),
    length: runtime,
    look: gang.start.isGuess ? "guessed" : gang.reservation && "hatched",
    colour: view.colour(gang.queue),
    title: `${starts}, and ${runtime === null ? "declares no run time" : `runs for ${duration(runtime)}`}`,
    when: start(view, gang),
  };
}

function ofBooking(view, booking) {
  const [from, to] = [booking.start, booking.end].map((time) => view.until(instant(time)));
  const purpose = booking.queues.length ? `for ${booking.queues.join(", ")}` : "maintenance";
  return {
    name: bookingLink(booking, squeezed(booking.name)),
    from,
    length: to - from,
    look: "booked",
    text: [booking.nodes && count(booking.nodes.length, "node"), purpose].filter(Boolean).join(", "),
    title: `booked from ${clock(booking.start)} until ${clock(booking.end)}`,
    when: from >= 1 ? `in ${duration(from)}` : `${duration(to)} left`,
  };
}

/** The starts are the subject, so neither a long run nor a distant booking may squeeze them. */
function stepFor(lanes) {
  const [booked, starts] = [true, false].map((is) => lanes.filter(({ look }) => (look === "booked") === is));
  const last = Math.max(0, ...starts.map(({ look, from, length }) => (look === "running" ? length : from)));
  const near = booked.filter(({ from }) => !last || from < Math.max(4 * last, 4 * 3600));
  const reach = Math.max(last, ...near.map(({ from, length }) => (last ? from : from + length / 1.4)));
  const needed = Math.max(reach * 1.4, 600) / 4;
  return STEPS.find((each) => each >= needed) ?? Math.ceil(needed / DAY) * DAY;
}

function chart(lanes) {
  const step = stepFor(lanes);
  const span = 4 * step;
  const ticks = (kind, text) =>
    TICKS.map((index) => element(kind, { style: { left: percent(index, 4) } }, text?.(index)));
  const row = (name, lane, when, title) =>
    element(
      "div.schedule",
      { title },
      element("span.clip", {}, name),
      element("div.lane", {}, lane),
      element("span.muted", {}, when),
    );

  const rows = lanes.map(({ name, from, length, look, colour, text, title, when }) => {
    const left = Math.min(from, span * 0.97);
    const width = percent(Math.min(length ?? step, span - left), span);
    const kind = ["i.fill", look, length === null && "open-ended", from + length > span && "cut"].filter(Boolean);
    const style = { left: percent(left, span), width, ...(colour && tint(colour)) };
    // The words go on whichever side of the bar has room, or else into it.
    const end = left + length;
    const side =
      end < 0.6 * span
        ? { left: percent(end, span) }
        : left > 0.4 * span
          ? { right: percent(span - left, span) }
          : { left: percent(left, span) };
    const words = text && element("span.words.clip", { style: side }, text);
    return row(name, [ticks("i.tick"), element(kind.join("."), { style }), words], when, title);
  });
  return [
    row(
      null,
      ticks("span.label", (index) => (index ? duration(index * step) : "now")),
    ),
    rows,
  ];
}
