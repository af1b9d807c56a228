// Colours that tell queues, or users, apart. None is amber or grey, which mean reserved room and other schedulers.

const CHOSEN = [
  ...["#6f8df8", "#1fae9b", "#ec6f95", "#b274e8", "#85b23a", "#e2794d"],
  ...["#62cdf2", "#b08f6a", "#f3b0e4", "#93e3b4", "#c5c3fb", "#d6dc6b"],
];
const GOLDEN_ANGLE = 137.508;

export const FOREIGN = "var(--foreign)";

/** No two are the same, however many there are. */
export function nthColour(index) {
  return CHOSEN[index] ?? `oklch(${[0.62, 0.72, 0.82][index % 3]} 0.13 ${110 + ((index * GOLDEN_ANGLE) % 300)})`;
}
