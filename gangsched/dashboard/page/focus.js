// The keyboard goes along to the details when they open, and returns when they close.

import { selection } from "./address.js";
import { byId } from "./dom.js";
import { reveal } from "./line.js";

/** The panel and the link from which the details were opened. An element would not do, since rows move. */
let opener = null;

export function enterDetails() {
  const from = document.activeElement;
  const { gang } = selection();
  if (!byId("details").contains(from)) {
    const panel = from.closest("#gangs, #timeline, #summary, #map");
    opener = { panel, href: from.getAttribute("href"), gang };
    if (gang && panel?.id !== "gangs") reveal(gang);
  }
  byId("side").scrollTop = byId("details").scrollTop = 0;
  byId("details").focus({ preventScroll: true });
}

export function leaveDetails() {
  const { panel, href, gang } = opener ?? {};
  opener = null;
  const own = panel?.id === "map" ? panel : panel?.querySelector(`[href="${CSS.escape(href)}"]`);
  const row = gang && (!own || panel.id === "gangs") && reveal(gang);
  (row || own || byId("gangs").querySelector("[tabindex='0']"))?.focus();
}
