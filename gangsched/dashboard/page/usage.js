// Use by day, stacked by queue, user, namespace or flavor, with a table of the sums.

import { selection } from "./address.js";
import { FOREIGN, nthColour } from "./colours.js";
import { usage } from "./connection.js";
import { byId, element, offer, show } from "./dom.js";
import { brief, capitalized, count, naturally, number, percent, sum } from "./format.js";
import { bar, prose, swatch, tint } from "./parts.js";
import { HIDDEN } from "./view.js";

const RENEW_SECONDS = 60;
const MOST_COLOURS = 12;
const MOST_ROWS = 200;
const DAY = 86400_000;
const STACKS = ["queue", "user", "namespace", "flavor"];
const UNITS = { cpu: "core-hours", memory: "GiB-hours", "ephemeral-storage": "GiB-hours" };
const dayName = new Intl.DateTimeFormat([], { month: "short", day: "numeric", timeZone: "UTC" }).format;
const hours = (value) => number(value < 10 ? value : Math.round(value));

const chart = byId("usage-chart");

let view;
let asked = {};
let drawn = {};
let pointed = null;

export function showUsage(latest = view) {
  view = latest;
  if (!selection().usage) return;
  const resources = (view.map?.resources ?? []).filter((name) => name !== "pods");
  const resource = offer(
    byId("of"),
    resources.length ? resources.map((name) => [name, brief(name)]) : [["", "devices"]],
  );
  const chosen = offer(
    byId("by"),
    STACKS.map((name) => [name, name]),
  );
  const by = STACKS.includes(chosen) ? chosen : STACKS[0];
  const queue = offer(byId("in"), [["", "all queues"], ...view.queues.map(({ name }) => [name, name])]);
  const days = offer(
    byId("days"),
    ["7", "30", "90"].map((each) => [each, `${each} days`]),
    "30",
  );

  const fields = ["day", "queue", ...(by === "user" || by === "namespace" ? [by] : [])];
  const question = JSON.stringify([fields, days, resource]);
  if (asked.question !== question) {
    asked.abort?.abort();
    asked = { question, dueAt: 0 };
  }
  if (performance.now() >= asked.dueAt) ask(asked, fields, days, resource);
  if (drawn.report !== asked.report || drawn.by !== by || drawn.queue !== queue) {
    drawn = { report: asked.report, by, queue, ...(asked.report && tabulate(asked.report, by, queue)) };
  }
  draw();
}

async function ask(own, fields, days, resource) {
  Object.assign(own, { dueAt: Infinity, abort: new AbortController() });
  let rest = view.live ? RENEW_SECONDS : Infinity;
  try {
    Object.assign(own, { report: await usage(fields, days, resource, own.abort.signal), refusal: null });
  } catch (failure) {
    own.refusal = failure.message;
    rest = failure.retryAfter ?? rest;
  }
  own.dueAt = performance.now() + 1000 * rest;
  if (own === asked) showUsage();
}

/** The series, the largest first. Each has its hours by day. */
function tabulate({ since, until, rows }, by, queue) {
  const first = Date.parse(since);
  const days = Array.from(
    { length: Math.max(1, Math.ceil((Date.parse(until) - first) / DAY)) },
    (_, index) => first + index * DAY,
  );
  const [queues, resource] = [view.subtree(queue), rows[0]?.resource ?? ""];
  const kept = rows.filter((row) => row.resource === resource && (!queue || queues.has(row.queue)));
  const series = [...Map.groupBy(kept, (row) => row[by] ?? "")].map(([name, some]) => {
    const byDay = days.map(() => 0);
    for (const row of some) byDay[Math.min(days.length - 1, (Date.parse(row.day) - first) / DAY)] += row.hours;
    return { name, byDay, total: sum(some, (row) => row.hours) };
  });
  series.sort((one, other) => other.total - one.total || naturally(one.name, other.name));
  series.forEach((each, rank) => {
    const own = by === "queue" ? view.colour(each.name) : nthColour(rank);
    each.colour = rank < MOST_COLOURS && each.name !== HIDDEN ? own : FOREIGN;
  });
  const totals = days.map((_, day) => sum(series, ({ byDay }) => byDay[day]));
  return { days, series, totals, unit: UNITS[resource] ?? `hours of ${brief(resource)}` };
}

function draw() {
  const { report, series, totals, days, unit } = drawn;
  const hasUse = series?.length > 0;
  const notes = [asked.refusal, ...(report?.notes ?? [])].filter(Boolean);
  show(
    byId("usage-notes"),
    notes.map((note) => element("p.notice.warn", {}, prose(view, note))),
  );
  show(byId("no-usage"), report ? "Nothing was used in this time." : [element("i.spinner", {}), "Adding up…"]);
  byId("no-usage").hidden = hasUse || Boolean(asked.refusal);
  byId("usage-body").hidden = !hasUse;
  if (!hasUse) return;
  const day = Math.min(pointed ?? Infinity, days.length - 1);
  const total = sum(totals, (each) => each);
  show(byId("usage-total"), element("span.figure", {}, hours(total)), ` ${unit} since ${dayName(days[0])}`);
  show(chart, columns(drawn));
  show(byId("usage-table"), table(drawn, day, total));
}

function columns({ days, series, totals }) {
  const highest = Math.max(...totals);
  const power = 10 ** Math.floor(Math.log10(highest / 4));
  const step = [1, 2, 2.5, 5, 10].map((each) => each * power).find((each) => 4 * each >= highest);
  const lines = Math.ceil(highest / step);
  const levels = Array.from({ length: lines + 1 }, (_, index) =>
    element("div.level", { style: { bottom: percent(index, lines) } }, element("span", {}, number(index * step))),
  );
  const stacks = [...Map.groupBy(series, ({ colour }) => colour)];
  const labelEvery = Math.ceil(days.length / Math.max(2, Math.floor(chart.clientWidth / 70)));
  const bars = days.map((time, day) => {
    const pieces = stacks.map(([colour, some]) => {
      const part = sum(some, ({ byDay }) => byDay[day]);
      return part > 0 && element("i", { style: { height: percent(part, lines * step), ...tint(colour) } });
    });
    const label = (days.length - 1 - day) % labelEvery === 0 && element("span", {}, dayName(time));
    return element(day === pointed ? "div.day.pointed" : "div.day", { "data-day": `${day}` }, pieces, label);
  });
  return [levels, bars];
}

function table({ series, days, totals, by }, day, total) {
  const named = (name) => (name === HIDDEN ? "other namespaces" : name || `no ${by}`);
  const cells = (kind, ...texts) => texts.map((text) => element(kind, {}, text));
  const rows = series.slice(0, MOST_ROWS).map(({ name, colour, byDay, total: own }) => {
    const share = [element("span", {}, `${Math.round((100 * own) / total)}%`), bar(own, total, colour)];
    return element(
      "tr",
      {},
      cells("td", [swatch(colour), named(name)], hours(byDay[day]), hours(own), element("div.share", {}, share)),
    );
  });
  const left = series.length - rows.length;
  return [
    element(
      "thead",
      {},
      element("tr", {}, cells("th", capitalized(by), dayName(days[day]), count(days.length, "day"), "Share")),
    ),
    element("tbody", {}, rows),
    element(
      "tfoot",
      {},
      element(
        "tr",
        {},
        cells("td", left > 0 ? `All, with ${number(left)} more` : "All", hours(totals[day]), hours(total), ""),
      ),
    ),
  ];
}

function point(day) {
  if (day === pointed) return;
  pointed = day;
  draw();
}

chart.addEventListener(
  "pointermove",
  ({ target }) => target.closest(".day") && point(Number(target.closest(".day").dataset.day)),
);
chart.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && point(null));
chart.addEventListener("blur", () => point(null));
chart.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  const last = drawn.days.length - 1;
  point(Math.max(0, Math.min(last, (pointed ?? last) + step)));
});
byId("usage-controls").addEventListener("input", () => showUsage());
