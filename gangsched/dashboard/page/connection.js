// Talks to the server. Each request for news is held there until there is some, or for a few seconds.

const PATIENCE = 20_000;
const RETRY_SECONDS = 1;
const RETRY_SECONDS_IF_REFUSED = 5;
const USUAL_WORDS = {
  401: "You are not signed in, or your sign-in has expired.",
  403: "You may not see this.",
  429: "Too many requests.",
};

/** `status` is 0 if the server was not reached. `retryAfter` is in seconds, and null if asking again would not help. */
class Failure extends Error {
  constructor(message, status, retryAfter = null) {
    super(message);
    Object.assign(this, { status, retryAfter });
  }
}

const unreachable = () => new Failure("The dashboard's server does not answer.", 0, RETRY_SECONDS);

/** Reports each answer, or else each failure. A hidden page asks for nothing, so the server rests too. */
export async function follow(report) {
  let seen = "";
  for (;;) {
    while (document.hidden) await new Promise((wake) => (document.onvisibilitychange = wake));
    const [news, failure] = await get("news", { seen }, AbortSignal.timeout(PATIENCE)).then(
      (answer) => [answer, null],
      (error) => [null, error],
    );
    report(news, failure);
    // After a refusal somebody else may sign in, who must not be left with this viewer's view.
    seen = news ? (news.version ?? seen) : [401, 403].includes(failure.status) ? "" : seen;
    if (failure) await new Promise((wake) => setTimeout(wake, 1000 * (failure.retryAfter ?? RETRY_SECONDS_IF_REFUSED)));
  }
}

export const explain = (gang, signal) => get("explanation", { gang }, signal);

export function usage(by, days, resource, signal) {
  return get("usage", { by: by.join(), since: `${days - 1}d`, ...(resource && { resource }) }, signal);
}

/** Yields all that has been found so far, again and again, until that is `done`. */
export async function* suggest(gang, signal) {
  const response = await request("suggestions", { gang }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) return yield answerIn(unfinished);
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) {
      const found = answerIn(line);
      yield found;
      if (found.done) return;
    }
  }
}

async function get(route, query, signal) {
  const response = await request(route, query, signal);
  return answerIn(await response.text().catch(() => ""));
}

function answerIn(text) {
  const answer = parsed(text);
  if (!answer) throw unreachable();
  if (answer.error) throw new Failure(answer.error, 200);
  return answer;
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

async function request(route, query, signal) {
  // A proxy that signs users in answers 401 to those who accept only JSON, or else redirects to its login page.
  const options = { signal, headers: { Accept: "application/json" }, redirect: "manual" };
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, options).catch(() => null);
  if (response?.ok) return response;
  if (!response) throw unreachable();
  const status = response.type === "opaqueredirect" ? 401 : response.status;
  const said = parsed(await response.text().catch(() => ""))?.error;
  if (status > 500 && !said) throw unreachable();
  const words = said ?? USUAL_WORDS[status] ?? "The dashboard's server failed to answer. Its log says why.";
  const isPassing = status === 429 || status > 500;
  const pause = Math.max(RETRY_SECONDS, Number(response.headers.get("Retry-After")) || RETRY_SECONDS_IF_REFUSED);
  throw new Failure(words, status, isPassing ? pause : null);
}
