// Decides which panels to draw when.

import { follow } from "./connection.js";
import { showDetails } from "./details.js";
import { byId, element, show } from "./dom.js";
import { showHealth } from "./health.js";
import { showLine } from "./line.js";
import { repaintMap, showMap } from "./map.js";
import { showQueues } from "./queues.js";
import { showSummary } from "./summary.js";
import { showTimeline } from "./timeline.js";
import { View } from "./view.js";

let view;
let opener;

function showView() {
  byId("loading").hidden = true;
  document.querySelector("main").hidden = false;
  document.title = view.waiting.length ? `${view.waiting.length} waiting · gangsched` : "gangsched";
  show(byId("notes"), view.notes.map((note) => element("p.notice.warn", {}, note)));
  showQueues(view);
  showMap(view);
  showTimes();
}

/** The panels that count seconds. */
function showTimes() {
  if (!view || document.hidden) return;
  for (const panel of [showSummary, showLine, showTimeline, showDetails]) panel(view);
}

function deselect() {
  if (location.hash) history.pushState(null, "", location.pathname);
  showTimes();
  repaintMap();
  opener?.focus();
  opener = null;
}

addEventListener("hashchange", () => {
  showTimes();
  repaintMap();
  byId("side").scrollTop = 0;
  byId("details").scrollIntoView({ block: "nearest" });
  // The keyboard goes along to the details, which Tab would reach only after every row, and returns when they close.
  if (!document.activeElement.matches(":focus-visible")) return;
  if (!byId("details").contains(document.activeElement)) opener = document.activeElement;
  byId("details").focus();
});

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") deselect();
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
});

byId("close").addEventListener("click", deselect);
setInterval(showTimes, 1000);

follow((news) => {
  if (news?.view) {
    view = new View(news.view, news.live);
    showView();
  }
  showHealth(news, view);
});
