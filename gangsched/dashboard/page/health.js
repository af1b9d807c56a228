// Says whether what the page shows is current.

import { byId, show } from "./dom.js";
import { clock } from "./format.js";

const NOTICEABLE_SECONDS = 3;

/** `news` is null if the server did not answer, and `view` is unset until it has sent one. */
export function showHealth(news, view) {
  const [word, tone, trouble] = judge(news, view);
  byId("connection").className = `badge ${tone}`;
  show(byId("connection"), word);
  show(byId("as-of"), view && !news?.trouble && `${view.live ? "Updated" : "Snapshot of"} ${clock(view.at)}`);
  show(byId("trouble"), trouble);
  byId("trouble").hidden = !trouble;
  document.body.classList.toggle("outdated", Boolean(trouble));
  if (news) show(byId("source"), news.source);
}

function judge(news, view) {
  if (!news) return ["Disconnected", "bad", "Not current: gangsched dashboard does not answer. The page keeps trying."];
  if (news.trouble) return ["Stale", "bad", `Not current: ${news.trouble}.`];
  if (!view) return ["Loading", "busy"];
  if (!view.live) return ["Snapshot", "plain"];
  return news.behindSeconds > NOTICEABLE_SECONDS ? ["Updating", "busy"] : ["Live", "good"];
}
