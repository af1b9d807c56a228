// One answer of the server, with the indexes that the panels share.

import { FOREIGN, nthColour } from "./colours.js";
import { instant, now, stopClock, sum } from "./format.js";

/** What the server writes for a namespace, a user or a gang that the viewer may not read. */
export const HIDDEN = "(hidden)";

const NO_DETAIL = { uid: "", workloads: [], isSuspended: false, user: "", started: null, requests: {} };

export const gangId = (gang) => `${gang.namespace}/${gang.name}`;
export const isHidden = (id) => id.split("/")[0] === HIDDEN;
export const waits = (gang) => gang.phase === "Pending" || gang.phase === "Scheduling" || Boolean(gang.reason);

export class View {
  constructor({ status, queues, map, data }, live) {
    this.live = live;
    this.at = status.at;
    stopClock(live ? null : status.at);
    this.scheduler = status.scheduler;
    const details = Map.groupBy(data.gangs, gangId);
    this.gangs = status.gangs.map((gang) => completed(gang, details.get(gangId(gang)) ?? []));
    this.waiting = this.gangs.filter(waits);
    this.running = this.gangs.filter((gang) => gang.phase === "Running");
    this.expected = this.gangs.filter((gang) => gang.start).sort((one, other) => one.start.at - other.start.at);
    this.queues = queues.queues;
    this.notes = [...new Set([...status.notes, ...queues.notes])];
    // Of gangs with one name, such as a CronJob's runs, the first in line is meant.
    this.byId = new Map(this.gangs.toReversed().map((gang) => [gang.id, gang]));
    this.hasHidden = this.gangs.some((gang) => gang.hidden);
    this.namespaces = [...new Set(this.gangs.filter((gang) => !gang.hidden).map((gang) => gang.namespace))].sort();
    this.map = map;
    if (map) this.#completeNodes(data);
    this.bookings = data.bookings.map((booking) => this.#placed(booking));
    // Gangs are mostly in the leaves that somebody made, so those get the most distinct colours.
    const late = new Set(["default", ...this.queues.map((queue) => queue.parent)]);
    const ranked = this.queues.toSorted((one, other) => late.has(one.name) - late.has(other.name));
    this.colours = new Map(ranked.map((queue, index) => [queue.name, nthColour(index)]));
  }

  #completeNodes({ devices, deviceModels }) {
    for (const node of this.map.nodes) {
      node.shares = node.shares.map(([kind, gang, pods, amounts]) => {
        return { kind, gang, pods, amounts, queue: this.byId.get(gang)?.queue };
      });
      const own = Object.hasOwn(devices, node.name) ? devices[node.name] : [];
      node.devices = own.map(([name, model, holders]) => ({ name, model: deviceModels[model], holders }));
      node.bookings = [];
    }
    // Only the map says how large an anonymous gang is once it runs.
    const [resource] = this.map.resources;
    const shares = this.map.nodes.flatMap((node) => node.shares.filter(({ kind }) => kind !== "reserved"));
    for (const [id, own] of Map.groupBy(shares, ({ gang }) => gang)) {
      const [gang, amount] = [this.byId.get(id), sum(own, ({ amounts }) => amounts[0])];
      if (gang?.hidden && amount) gang.requests = { [resource]: resource === "cpu" ? `${amount}m` : `${amount}` };
    }
  }

  /** Its `nodes` are null where there is no map. */
  #placed(written) {
    const nodes = this.map && written.nodes.map((place) => this.map.nodes[place]);
    const booking = { ...written, nodes, isActive: instant(written.start) <= instant(this.at) };
    if (!booking.invalid) for (const node of nodes ?? []) node.bookings.push(booking);
    return booking;
  }

  colour(queue) {
    return this.colours.get(queue) ?? FOREIGN;
  }

  waited(gang) {
    return gang.waitSeconds === null ? null : gang.waitSeconds + Math.max(0, now() - instant(this.at));
  }

  ran(gang) {
    return gang.started && gang.phase === "Running" ? Math.max(0, now() - instant(gang.started)) : null;
  }

  /** Seconds until an instant, and 0 once it has passed. */
  until(at) {
    return Math.max(0, at - now());
  }

  /** The names of a queue and of all below it. */
  subtree(name) {
    const names = new Set([name]);
    for (const queue of this.queues) if (names.has(queue.parent)) names.add(queue.name);
    return names;
  }
}

/** Takes the gang's own detail out of those of its namesakes. */
function completed(gang, namesakes) {
  const own = namesakes.findIndex(({ queuedSince = null }) => queuedSince === gang.queuedSince);
  const [detail] = namesakes.splice(Math.max(0, own), 1);
  const whole = { ...NO_DETAIL, ...detail, ...gang, id: gangId(gang), start: startOf(gang) };
  return Object.assign(whole, naming(whole));
}

function startOf({ startsNow, expectedStart, guessedStart }) {
  if (startsNow) return { at: 0, isGuess: false };
  const time = expectedStart ?? guessedStart;
  return time ? { at: instant(time), time, isGuess: !expectedStart } : null;
}

/** A gang goes by its workload's kind. One without a PodGroup is named KIND/NAME, or KIND/NAME/REPLICA. */
function naming({ hidden, name, workloads }) {
  if (hidden) return { kind: "", title: "Another namespace's gang" };
  const [first, ...rest] = name.split("/");
  if (rest.length) return { kind: first, title: rest.join("/") };
  return { kind: workloads.length === 1 && workloads[0][1] === name ? workloads[0][0] : "PodGroup", title: name };
}
