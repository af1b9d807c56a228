// Decides which panels to draw when.

import { selection } from "./address.js";
import { follow } from "./connection.js";
import { showDetails } from "./details.js";
import { byId } from "./dom.js";
import { enterDetails, leaveDetails } from "./focus.js";
import { showHardware } from "./hardware.js";
import { showHealth, showScheduler } from "./health.js";
import { showLine } from "./line.js";
import { repaintMap, showMap } from "./map.js";
import { showQueues } from "./queues.js";
import { showSummary } from "./summary.js";
import { showTimeline } from "./timeline.js";
import { showUsage } from "./usage.js";
import { View } from "./view.js";

let view;

function showView() {
  document.title = view.waiting.length ? `${view.waiting.length} waiting · gangsched` : "gangsched";
  showTab();
  for (const panel of [showScheduler, showQueues, showHardware, showMap]) panel(view);
  showTimes();
}

function showTab() {
  const { usage } = selection();
  for (const [id, isShown] of [
    ["overview", !usage],
    ["usage", usage],
  ]) {
    byId(id).hidden = !isShown || !view;
    byId(`to-${id}`).ariaCurrent = isShown ? "page" : null;
  }
}

/** The panels that count seconds. */
function showTimes() {
  if (!view || document.hidden) return;
  for (const panel of [showSummary, showLine, showTimeline, showDetails, showUsage]) panel(view);
}

function showSelection() {
  const wasOpen = !byId("details").hidden;
  showTab();
  if (!view) return;
  showTimes();
  repaintMap();
  if (!byId("details").hidden) enterDetails();
  else if (wasOpen && !selection().usage) leaveDetails();
}

function deselect() {
  if (byId("details").hidden) return;
  history.pushState(null, "", location.pathname + location.search);
  showSelection();
}

addEventListener("hashchange", showSelection);
// Back and Forward may bring other values of the map's controls. The other panels look for themselves.
addEventListener("popstate", () => view && showMap(view));

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape" && !byId("settings").matches(":popover-open")) deselect();
  if (event.key === "/" && !selection().usage) {
    event.preventDefault();
    byId("search").focus();
  }
});

byId("close").addEventListener("click", deselect);
setInterval(showTimes, 1000);
showTab();

follow((news, failure) => {
  if (news?.view) {
    const isFirst = !view;
    view = new View(news.view, news.live);
    showView();
    if (isFirst && !byId("details").hidden) enterDetails();
  }
  showHealth(news, failure, view);
});
