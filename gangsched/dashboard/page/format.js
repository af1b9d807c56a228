// Numbers, amounts and times, for people.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (part, whole) => `${whole ? (100 * part) / whole : 0}%`;
export const instant = (text) => Date.parse(text) / 1000;
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** The two largest units, rounded down: "1h30m". Seconds stop mattering after ten minutes. */
export function duration(seconds) {
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0s";
  const [[unit, size], [smaller, step] = []] = UNITS.slice(first);
  const rest = step === 1 && seconds >= 600 ? 0 : Math.floor((seconds % size) / step);
  return `${Math.floor(seconds / size)}${unit}${rest ? rest + smaller : ""}`;
}

/** In the browser's time zone, with the day unless it is today. */
export function clock(text) {
  const date = new Date(text);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
}

/** A Kubernetes quantity, in the engine's units: millicores for CPU, whole units for everything else. */
export function units(resource, quantity) {
  const [, digits, letter, binary] = quantity.match(/^([\d.]+)([mkKMGTPE]?)(i?)$/);
  const power = letter === "m" ? -1 : letter ? "KMGTPE".indexOf(letter.toUpperCase()) + 1 : 0;
  return digits * (binary ? 1024 : 1000) ** power * (resource === "cpu" ? 1000 : 1);
}

/** The devices of a DeviceClass go by the class's name. */
export const brief = (resource) => resource.replace(/^deviceclass\.resource\.kubernetes\.io\//, "");

export function amount(resource, value) {
  if (resource === "cpu") return number(value / 1000);
  if (resource === "pods" || resource.includes("/") || value < 1024) return number(value);
  const power = Math.min(6, Math.floor(Math.log2(value) / 10));
  return `${number(value / 1024 ** power)}${"KMGTPE"[power - 1]}i`;
}

/** "8 nvidia.com/gpu, 4 cpu", from quantities by resource. */
export function amounts(quantities) {
  const named = Object.entries(quantities).filter(([resource]) => resource !== "pods");
  named.sort(([one], [other]) => other.includes("/") - one.includes("/"));
  return named.map(([resource, quantity]) => `${amount(resource, units(resource, quantity))} ${brief(resource)}`).join(", ");
}
