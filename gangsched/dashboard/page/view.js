// One answer of the server, with the indexes that the panels share.

import { instant } from "./format.js";

const COLOURS = 8;

export const gangId = (gang) => `${gang.namespace}/${gang.name}`;
export const waits = (gang) => gang.phase === "Pending" || gang.phase === "Scheduling" || Boolean(gang.reason);

export class View {
  constructor({ status, queues, map }, live) {
    this.live = live;
    this.at = status.at;
    this.gangs = status.gangs;
    this.waiting = this.gangs.filter(waits);
    this.running = this.gangs.filter((gang) => gang.phase === "Running");
    this.expected = this.gangs.filter((gang) => gang.startsNow || gang.expectedStart);
    this.queues = queues.queues;
    this.notes = [...new Set([...status.notes, ...queues.notes])];
    this.byId = new Map(this.gangs.map((gang) => [gangId(gang), gang]));
    this.namespaces = [...new Set(this.gangs.map((gang) => gang.namespace))].sort();
    this.map = map;
    for (const node of map?.nodes ?? []) {
      node.shares = node.shares.map(([kind, gang, pods, amounts]) => {
        return { kind, gang, pods, amounts, queue: this.byId.get(gang)?.queue };
      });
    }
    // Gangs are mostly in the leaves that somebody made, so those get distinct colours first.
    const late = new Set(["default", ...this.queues.map((queue) => queue.parent)]);
    const ranked = this.queues.toSorted((one, other) => late.has(one.name) - late.has(other.name));
    this.colours = new Map(ranked.map((queue, index) => [queue.name, `--queue-${index % COLOURS}`]));
  }

  /** The name of the CSS variable that holds a queue's colour. */
  colour(queue) {
    return this.colours.get(queue) ?? "--foreign";
  }

  /** Time stands still in a file. */
  now() {
    return this.live ? Date.now() / 1000 : instant(this.at);
  }

  waited(gang) {
    return gang.waitSeconds === null ? null : gang.waitSeconds + Math.max(0, this.now() - instant(this.at));
  }

  /** Seconds until the gang's start, or null if that is unknown. */
  startsIn(gang) {
    if (gang.startsNow) return 0;
    return gang.expectedStart ? Math.max(0, instant(gang.expectedStart) - this.now()) : null;
  }

  /** The names of a queue and of all below it. */
  subtree(name) {
    const names = new Set([name]);
    for (const queue of this.queues) if (names.has(queue.parent)) names.add(queue.name);
    return names;
  }
}
