// Talks to the server. Each request for news is held there until there is some, or for a few seconds.

const PATIENCE = 20_000;
const RETRY = 1000;

class Refusal extends Error {}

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

/** Null if the server was not reached. A fault in the engine is an answer, since asking again would repeat it. */
export function explain(gang, signal) {
  const fault = { error: "This gang could not be explained. See the output of gangsched dashboard." };
  return get("explanation", { gang }, signal).catch((error) => (error instanceof Refusal ? fault : null));
}

async function get(route, query, signal) {
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, { signal });
  if (response.ok) return response.json();
  throw new Refusal(response.statusText);
}
