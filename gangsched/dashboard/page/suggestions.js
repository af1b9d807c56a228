// The changes that would start a gang, shown as the server's trials find them. Trials are costly and have a rate limit,
// so they are repeated only when the gang's case has changed, or when the viewer asks.

import { suggest } from "./connection.js";
import { element } from "./dom.js";
import { count, duration, sentence } from "./format.js";
import { muted, prose, section } from "./parts.js";

const FRESH_SECONDS = 30;
const LEAST_SECONDS_BETWEEN = 3;
const NOTHING_YET = { suggestions: [], trials: 0, done: false, notes: [] };

const elapsed = () => performance.now() / 1000;
const caseOf = ({ reason, needs, minimum, members, queue, priority }) =>
  JSON.stringify([reason, needs, minimum, members, queue, priority]);

let search = null;

export function stopSuggesting() {
  search?.abort.abort();
  search = null;
}

/** Starts a search if one is due, and calls `changed` with each of its results. */
export function suggestions(view, gang, changed) {
  if (!gang.reason || gang.wouldStart) return stopSuggesting();
  const isOutdated = search?.case !== caseOf(gang);
  const mayRepeat = search && elapsed() >= (search.retryAt ?? search.began + LEAST_SECONDS_BETWEEN);
  if (search?.id !== gang.id || (mayRepeat && (isOutdated || search.retryAt))) begin(gang, changed);
  const { found, refusal, retryAt, began } = search;
  if (refusal) {
    const again = retryAt && ` Trying again in ${duration(Math.ceil(retryAt - elapsed()))}.`;
    return element("p.notice.warn", { id: "trials" }, prose(view, sentence(refusal)), again);
  }
  const { suggestions: all, trials, done, notes } = search.case === caseOf(gang) ? found : NOTHING_YET;
  const age = elapsed() - began;
  const items = all.map(({ text, evicts }) =>
    element("li", {}, prose(view, text), evicts > 0 && muted(` (evicts ${count(evicts, "pod")})`)),
  );
  const state = done
    ? view.live &&
      age > FRESH_SECONDS && [
        `Tried ${duration(age)} ago. `,
        element("button.link", { id: "try-again", type: "button" }, "Try again"),
      ]
    : [element("i.spinner", {}), "Trying changes…", trials > 0 && ` ${count(trials, "trial")} so far`];
  if (done && !items.length && !notes.length && !state) return null;
  return section(
    ["What would start it", "This would start it"][all.length] ?? "Any one of these would start it",
    element("ul.suggestions", {}, items),
    notes.map((note) => element("p.muted", {}, prose(view, note))),
    state && element("p.muted", { id: "trials" }, state),
  );
}

async function begin(gang, changed) {
  stopSuggesting();
  const own = (search = {
    id: gang.id,
    case: caseOf(gang),
    began: elapsed(),
    found: NOTHING_YET,
    abort: new AbortController(),
  });
  try {
    for await (const found of suggest(gang.id, own.abort.signal)) {
      if (search !== own) return;
      own.found = found;
      changed();
    }
  } catch (failure) {
    own.refusal = failure.message;
    own.retryAt = failure.retryAfter && elapsed() + failure.retryAfter;
    if (search === own) changed();
  }
}
