// Talks to the server. Each request for news is held there until there is some, or for a few seconds.

const PATIENCE = 20_000;
const RETRY = 1000;

/** Reports each answer, or null for a failure. A hidden page asks for nothing, so the server rests too. */
export async function follow(report) {
  let seen = "";
  for (;;) {
    while (document.hidden) await new Promise((wake) => (document.onvisibilitychange = wake));
    const news = await get("news", { seen }, AbortSignal.timeout(PATIENCE)).catch(() => null);
    report(news);
    if (news) seen = news.version ?? seen;
    else await new Promise((wake) => setTimeout(wake, RETRY));
  }
}

export const explain = (gang, signal) => get("explanation", { gang }, signal);

async function get(route, query, signal) {
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, { signal });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}
