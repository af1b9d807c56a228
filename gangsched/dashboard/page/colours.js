// Colours that tell queues, or users, apart. Each is a lightness, a chroma and a hue, as CSS's oklch() takes them.

export const FOREIGN = "var(--foreign)";

/** Amber and grey, which mean reserved room and other schedulers. */
const TAKEN = [
  [0.85, 0.15, 81],
  [0.71, 0.02, 267],
];
const chosen = [
  [0.67, 0.16, 270],
  [0.68, 0.12, 181],
  [0.7, 0.16, 3],
  [0.67, 0.17, 307],
  [0.71, 0.16, 128],
  [0.69, 0.14, 43],
];
const HUES = Array.from({ length: 24 }, (_, index) => 15 * index);
const spare = [0.58, 0.68, 0.77, 0.86].flatMap((lightness) =>
  [0.07, 0.12].flatMap((chroma) => HUES.map((hue) => [lightness, chroma, hue])),
);

/** Each further colour is the one that is least like all before it. They repeat only after some two hundred. */
export function nthColour(index) {
  while (chosen.length <= index && spare.length) {
    const gaps = spare.map((colour) => Math.min(...[...TAKEN, ...chosen].map((other) => distance(colour, other))));
    chosen.push(...spare.splice(gaps.indexOf(Math.max(...gaps)), 1));
  }
  return `oklch(${chosen[index % chosen.length].join(" ")})`;
}

/** Small patches differ less by lightness than by hue. */
function distance([lightness, chroma, hue], [otherLightness, otherChroma, otherHue]) {
  const across =
    chroma ** 2 + otherChroma ** 2 - 2 * chroma * otherChroma * Math.cos(((hue - otherHue) * Math.PI) / 180);
  return 0.5 * (lightness - otherLightness) ** 2 + across;
}
