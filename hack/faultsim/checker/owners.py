"""The promise to a job's owner: it keeps its room while it restarts, survives our evictions, and is never lost."""

from typing import NamedTuple

from hack.faultsim.checker import cover, history
from hack.faultsim.checker.history import SCHEDULER, BindsOrdered, Entry, Gang, Pod, Shown, Workload
from hack.faultsim.checker.replay import Check, Replay, is_rest


class _Loss(NamedTuple):
    at: float
    pod: Pod


class KeepsItsRoom(Check):
    """For its timeout, while its replacements are yet to come and the scheduler has not restarted."""

    NAME, WATCHES = "room-lost", (Shown, BindsOrdered, history.Started, history.EvictionsOrdered)

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay)
        self._losses: dict[str, list[_Loss]] = {}
        self._started_here: set[str] = set()

    def watch(self, entry: Entry) -> None:
        if isinstance(entry, history.Started):
            self._losses, self._started_here = {}, set()
        elif isinstance(entry, Shown) and isinstance(entry.object, Pod):
            self._note_pod(entry, entry.object)
        elif isinstance(entry, history.EvictionsOrdered):
            for victim in entry.victims:
                self._losses.pop(victim.gang, None)
                self._started_here.discard(victim.gang)
        elif isinstance(entry, BindsOrdered):
            self._losses.pop(entry.gang, None)
            self._started_here.add(entry.gang)
        for name in list(self._losses):
            if not self._is_owed_room(self.replay.gangs[name], entry.at):
                del self._losses[name]
            elif isinstance(entry, BindsOrdered):
                self._judge(entry, self.replay.gangs[name])

    def _note_pod(self, entry: Shown, pod: Pod) -> None:
        shown, old = self.replay.shown, self.replay.shown.pods.get(pod.name)
        is_lost = pod.is_terminating or pod.phase == "Failed" or not entry.exists
        if is_lost and old and pod.gang in self._started_here and old in (placed := shown.placed(pod.gang)):
            gang = self.replay.gangs[pod.gang]
            was_whole = len(placed) == shown.minimum(gang) and not any(each.name in shown.binding for each in placed)
            if (was_whole or gang.name in self._losses) and not gang.is_hostile and gang.kind != "pods":
                self._losses.setdefault(gang.name, []).append(_Loss(entry.at, old))

    def _is_owed_room(self, gang: Gang, now: float) -> bool:
        shown = self.replay.shown
        if not shown.exists(gang) or shown.workloads[gang.name].is_suspended or shown.is_held(gang):
            return False
        if shown.waiting(gang.name) or shown.succeeded(gang) or shown.minimum(gang) != gang.minimum:
            return False
        return now < self._losses[gang.name][0].at + gang.timeout and not any(
            self._may_take(other, gang) for other in cover.present(shown) if other is not gang
        )

    def _may_take(self, other: Gang, gang: Gang) -> bool:
        """Held room can be taken exactly as if its gang ran there."""
        shown = self.replay.shown
        is_parked = other.name in shown.workloads and shown.workloads[other.name].is_marked
        if not (shown.waiting(other.name) or is_parked):
            return False
        if other.queue == gang.queue:
            return other.priority > gang.priority
        side = cover.sides(shown, other, gang)[0]
        has_a_claim = cover.names(side, other) or (other.is_hostile and bool(side.guaranteed))
        return shown.queues[gang.queue].is_scavenger or (
            has_a_claim and not cover.is_surely_covered(shown, gang, other)
        )

    def _judge(self, entry: BindsOrdered, gang: Gang) -> None:
        shown, assigned = self.replay.shown, {pod.name: pod for pod in self.replay.shown.assigned()}
        lost = {loss.pod.name: loss.pod for loss in self._losses[gang.name]}
        for name in sorted(
            {pod.node or "" for pod in lost.values()} & set(entry.nodes.values()) - shown.closed_to(gang, entry.at)
        ):
            arriving = [shown.pods[pod] for pod, node in entry.nodes.items() if node == name]
            used = shown.charges([*arriving, *(pod for pod in (assigned | lost).values() if pod.node == name)])
            contested = gang.requests.keys() & arriving[0].requests.keys()
            if any(used[each] > shown.nodes[name].allocatable.get(each, 0) for each in contested):
                self.fail(
                    entry.at, f"{entry.gang} takes the room that {gang.name} has lost on {name}", gang.name, entry.gang
                )


class SurvivesEviction(Check):
    NAME, WATCHES = "workload-harmed", (history.Counted, history.Stored, history.Phase)

    def watch(self, entry: Entry) -> None:
        truth = self.replay.truth
        if isinstance(entry, history.Counted) and entry.by == SCHEDULER:
            self.fail(entry.at, f"{entry.gang} counts the eviction of {entry.pod} as a failure", entry.gang)
        elif isinstance(entry, history.Stored) and isinstance(top := entry.object, Workload) and entry.by == SCHEDULER:
            old = truth.workloads[top.name]
            if old.is_suspended and not old.is_marked and (top.is_marked or not top.is_suspended):
                self.fail(entry.at, f"{top.name} was suspended by its user, and we have taken that over", top.name)
        elif is_rest(entry):
            for gang in self.replay.honest_gangs():
                if any(pod.is_untracked for pod in truth.placed(gang.name)) and gang.name not in truth.budgets:
                    self.fail(entry.at, f"{gang.name} is left with a pod whose success would not count", gang.name)
                if gang.name in truth.workloads and truth.workloads[gang.name].is_marked and not gang.deadline:
                    self.fail(entry.at, f"{gang.name} is left suspended or marked", gang.name)


class NeverLost(Check):
    """At rest no gang waits beside room that is free and reserved for nobody. At the end none waits that could run."""

    NAME, WATCHES = "gang-lost", (history.Phase,)

    def watch(self, entry: Entry) -> None:
        replay, truth = self.replay, self.replay.truth
        if not is_rest(entry):
            return
        reservers = {
            gang.name for gang in cover.present(truth) if (said := replay.said.get(gang.name)) and said.reserved_for
        }
        for gang in replay.honest_gangs():
            needed = replay.can_be_tried(gang)
            if needed and reservers <= {gang.name} and truth.fits(gang, needed, truth.assigned()):
                self.fail(entry.at, f"{gang.name} waits, though {needed} more members would fit", gang.name)
            elif needed and entry == history.Phase(entry.at, "end"):
                for_good = [pod for pod in truth.assigned() if pod.gang and truth.missing(replay.gangs[pod.gang])]
                if truth.fits(gang, needed, for_good):
                    self.fail(entry.at, f"{gang.name} has never had its turn", gang.name, *sorted(reservers))
