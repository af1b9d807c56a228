"""The promise to everybody: what the scheduler says about why and when is true."""

from hack.faultsim.checker import cover, history
from hack.faultsim.checker.history import Entry, Gang, Said
from hack.faultsim.checker.replay import Check, Replay, is_rest

_SLACK = 30
"""For a promised start: the requests, and a controller that must first create the pods."""

_LONGEST_BIND = 15
"""A run time counts from the decision to start, and in a storm a bind may land so much later."""


class SaysWhy(Check):
    NAME, WATCHES = "untrue-status", (history.Phase,)

    def watch(self, entry: Entry) -> None:
        for gang in self.replay.honest_gangs() if is_rest(entry) else ():
            pods = [pod for pod in self.replay.truth.pods.values() if pod.gang == gang.name]
            if entry.at - self.replay.now < _SLACK or not (pods or gang.has_group):
                continue
            said = self.replay.said.get(gang.name)
            if why := self._objection(gang, said, entry.at) if said else "it has no status":
                self.fail(entry.at, f"{gang.name} says {said and said.message!r}, but {why}", gang.name)

    def _objection(self, gang: Gang, said: Said, now: float) -> str | None:
        replay, truth = self.replay, self.replay.truth
        placed, waiting, needed = truth.placed(gang.name), truth.waiting(gang.name), replay.can_be_tried(gang)
        others = (replay.said.get(each.name) for each in cover.present(truth) if each is not gang)
        is_reserved = any(each and each.reserved_for for each in others)
        top = truth.workloads.get(gang.name)
        is_true = {
            "": not needed,
            "Held": truth.is_held(gang),
            "Suspended": top and top.is_suspended,
            "WaitingForMembers": not needed,
            "BindFailed": not needed,  # Its members are missing because of the rollback.
            "BehindReservation": is_reserved,
            "ExceedsCluster": not truth.has_nodes_for(gang, truth.minimum(gang) - len(placed)),
            "QuotaExceeded": any(each.limit for each in truth.path(gang.queue)),
            "InsufficientCapacity": is_reserved
            or not truth.fits(gang, max(1, truth.minimum(gang) - len(placed)), truth.assigned()),
        }
        is_true["NoPlacementFound"] = is_true["InsufficientCapacity"]
        if not is_true.get(said.reason):
            return f"the reason {said.reason!r} does not hold"
        if said.scheduled != len(placed):
            return f"{len(placed)} are bound, and not {said.scheduled}"
        if said.is_whole != (len(placed) >= truth.minimum(gang)) and not truth.succeeded(gang):
            return f"its condition Scheduled is {said.is_whole}"
        if not all(pod.is_told_why for pod in waiting):
            return "a pod is not told why it waits"
        return "the start that it is promised has passed" if said.start and said.start < now - _SLACK else None


class SaysWhen(Check):
    """A start that is promised in a calm is kept, unless somebody changes something or outruns a declared time."""

    NAME, WATCHES = "late-start", (Said, history.Stored, history.Phase)

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay)
        self._promised: dict[str, float] = {}
        self._bound_at: dict[str, float] = {}

    def watch(self, entry: Entry) -> None:
        replay = self.replay
        for name, start in list(self._promised.items()):
            if entry.at > start and replay.truth.bookings and self._has_overrun(min(entry.at, start + _LONGEST_BIND)):
                del self._promised[name]  # However short the overrun, a booking may close the nodes meanwhile.
            elif entry.at > start + _SLACK:
                del self._promised[name]
                if not self._has_overrun(start + _LONGEST_BIND):
                    self.fail(start, f"{name} has not started by the time that it was promised", name)
        if isinstance(entry, Said):
            if entry.start and replay.phase == "calm" and not replay.gangs[entry.gang].is_hostile:
                self._promised.setdefault(entry.gang, entry.start)
        elif isinstance(entry, history.Stored) and entry.by == history.SCHEDULER:
            if isinstance(pod := entry.object, history.Pod) and pod.node and not replay.truth.pods[pod.name].node:
                self._promised.pop(pod.gang, None)
                if not replay.truth.placed(pod.gang):
                    self._bound_at[pod.gang] = entry.at
        elif not (isinstance(entry, history.Stored) and _is_foreseen(entry)):
            self._promised = {}

    def _has_overrun(self, by: float) -> bool:
        running = {pod.gang for pod in self.replay.truth.assigned() if pod.gang}
        return any((d := self.replay.gangs[name].declared) and self._bound_at[name] + d <= by for name in running)


def _is_foreseen(entry: history.Stored) -> bool:
    """Pods that end, and the objects that go with them."""
    return not entry.exists or entry.by in ("kubelet", "claim controller", "disruption controller")
