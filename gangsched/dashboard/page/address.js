// All that a viewer has chosen lives in the URL, so that it can be shared and reloaded, and Back works.
// The fragment says what is open, and the query has the value of each control, by the control's id.

export const address = (kind, name) => `#${kind}=${encodeURIComponent(name).replaceAll("%2F", "/")}`;

export function selection() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const [gang, node, booking] = ["gang", "node", "booking"].map((kind) => fragment.get(kind));
  return { gang, node, booking, usage: fragment.has("usage") };
}

export const setting = (id) => new URLSearchParams(location.search).get(id);

/** Null goes back to the control's default. */
export function choose(values) {
  const url = new URL(location);
  for (const [id, value] of Object.entries(values)) {
    if (value === null) url.searchParams.delete(id);
    else url.searchParams.set(id, value);
  }
  history.replaceState(null, "", url);
}
