// Says whether what the page shows is current, who views it, and whether a scheduler acts on it.

import { byId, element, show } from "./dom.js";
import { clock, sentence, ZONE } from "./format.js";
import { facts, prose } from "./parts.js";

const NOTICEABLE_SECONDS = 3;
const SCHEDULER = {
  Running: ["Scheduler runs", "good"],
  Stopped: ["No scheduler", "bad"],
  Unknown: ["Scheduler unknown", "warn"],
};

/** There is either `news` or a `failure`. `view` is unset until the server has sent one. */
export function showHealth(news, failure, view) {
  const [word, tone, trouble] = failure ? refusal(failure) : judge(news, view);
  byId("connection").className = `badge ${tone}`;
  show(byId("connection"), word);
  show(
    byId("as-of"),
    view &&
      !news?.trouble &&
      `${view.live ? "Updated" : "Snapshot of"} ${clock(view.at, { seconds: view.live, whole: !view.live })} ${ZONE}`,
  );
  show(byId("trouble-text"), trouble);
  byId("trouble").hidden = !trouble;
  byId("sign-in").hidden = failure?.status !== 401;
  byId("loading").hidden = Boolean(view || trouble);
  document.body.classList.toggle("outdated", Boolean(trouble));
  if (news) show(byId("source"), news.source);
  show(byId("viewer"), news?.viewer && `Signed in as ${news.viewer}`);
}

function refusal({ status, message }) {
  if (status === 401) return ["Signed out", "bad", sentence(message)];
  if (status === 403) return ["Forbidden", "bad", sentence(message)];
  if (status === 429) return ["Paused", "warn", `${sentence(message)} The page goes on by itself.`];
  return ["Disconnected", "bad", `Not current. ${sentence(message)} The page keeps trying.`];
}

function judge(news, view) {
  if (news.trouble) return ["Stale", "bad", ["Not current: ", prose(view, news.trouble), "."]];
  if (!view) return ["Loading", "busy"];
  if (!view.live) return ["Snapshot", "plain"];
  return news.behindSeconds > NOTICEABLE_SECONDS ? ["Updating", "busy"] : ["Live", "good"];
}

/** The server's notes, such as that no scheduler runs, and the settings from which the page starts. */
export function showScheduler(view) {
  const { state, name, message, settings, whatIf } = view.scheduler;
  const isStopped = (note) => state === "Stopped" && note === message;
  show(
    byId("notes"),
    view.notes.map((note) => element(isStopped(note) ? "p.notice.bad" : "p.notice.warn", {}, prose(view, note))),
  );

  const isSupposed = Object.keys(whatIf).length > 0;
  const [word, tone] = isSupposed ? ["What if", "warn"] : (SCHEDULER[state] ?? ["Settings", "plain"]);
  byId("scheduler").hidden = state === "Assumed" && !Object.keys(settings).length;
  byId("scheduler").className = `badge ${tone}`;
  show(byId("scheduler"), word);
  const setting = (flag) => [
    `--${flag}`,
    flag in whatIf
      ? [element("b", {}, whatIf[flag] || "none"), flag in settings && `, in place of ${settings[flag] || "none"}`]
      : settings[flag],
  ];
  show(
    byId("settings"),
    element("h3", {}, `The scheduler ${name}`),
    message && element("p", {}, prose(view, message)),
    facts(Object.keys({ ...settings, ...whatIf }).map(setting)),
  );
}

byId("sign-in").addEventListener("click", () => location.reload());
