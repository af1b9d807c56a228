// Numbers, amounts and times, for people.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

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

let stoppedAt = null;

/** Time stands still in a file. Null lets it run. */
export const stopClock = (text) => (stoppedAt = text);
export const now = () => (stoppedAt ? instant(stoppedAt) : Date.now() / 1000);

/** In the browser's time zone, with the day unless it is today. `whole` has the day and the year anyway. */
export function clock(text, { seconds = false, whole = false } = {}) {
  const [date, today] = [new Date(text), new Date(1000 * now())];
  const day = !whole && date.toDateString() === today.toDateString() ? {} : { month: "short", day: "numeric" };
  const year = !whole && date.getFullYear() === today.getFullYear() ? {} : { year: "numeric" };
  const time = { hour: "numeric", minute: "2-digit", second: seconds ? "2-digit" : undefined };
  return date.toLocaleString([], { ...year, ...day, ...time });
}

/** The zone of `clock`, such as "CET" or "GMT+9". */
export const ZONE = new Intl.DateTimeFormat([], { timeZoneName: "short" })
  .formatToParts()
  .find(({ type }) => type === "timeZoneName").value;

export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A Kubernetes quantity, in the engine's units: millicores for CPU, whole units for everything else. */
export function units(resource, quantity) {
  const [, digits, letter, binary] = quantity.match(/^([\d.]+)([mkKMGTPE]?)(i?)$/);
  const power = letter === "m" ? -1 : letter ? "KMGTPE".indexOf(letter.toUpperCase()) + 1 : 0;
  return digits * (binary ? 1024 : 1000) ** power * (resource.split(":")[0] === "cpu" ? 1000 : 1);
}

/** The devices of a DeviceClass go by the class's name. */
export const brief = (resource) => resource.replace(/^deviceclass\.resource\.kubernetes\.io\//, "");

export function amount(flavored, value) {
  const [resource] = flavored.split(":");
  if (resource === "cpu") return number(value / 1000);
  if (resource === "pods" || resource.includes("/") || value < 1024) return number(value);
  const power = Math.min(6, Math.floor(Math.log2(value) / 10));
  return `${number(value / 1024 ** power)}${"KMGTPE"[power - 1]}i`;
}

/** "8 nvidia.com/gpu, 4 cpu", from quantities by resource. */
export function amounts(quantities) {
  const named = Object.entries(quantities).filter(([resource]) => resource !== "pods");
  named.sort(([one], [other]) => other.includes("/") - one.includes("/"));
  return named
    .map(([resource, quantity]) => `${amount(resource, units(resource, quantity))} ${brief(resource)}`)
    .join(", ");
}

/** The amount that says most about a gang's size, in few letters: "32 gpu". */
export const size = (quantities) => amounts(quantities).split(", ")[0].replace(/ .*\//, " ");

export const sentence = (text) => capitalized(text).replace(/(?<![.?!])$/, ".");
