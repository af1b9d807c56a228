// What is selected lives in the URL's fragment, so that it can be shared, and Back works.

export const address = (kind, name) => `#${kind}=${encodeURIComponent(name).replaceAll("%2F", "/")}`;

export function selection() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  return { gang: fragment.get("gang"), node: fragment.get("node") };
}
