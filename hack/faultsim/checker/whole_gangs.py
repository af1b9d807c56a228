"""A gang starts whole, and does not stay half bound or half evicted by the scheduler's doing."""

from math import inf

from hack.faultsim.checker import history
from hack.faultsim.checker.history import SCHEDULER, BindsOrdered, Entry, Group, Pod, Stored
from hack.faultsim.checker.replay import Check, Replay, is_rest

_LONGEST_LAG = 10
"""A start may have been decided before the scheduler saw a disturbance that came so much earlier."""


class StartsWhole(Check):
    NAME, WATCHES = "partial-start", (BindsOrdered,)

    def watch(self, entry: Entry) -> None:
        assert isinstance(entry, BindsOrdered)
        shown, gang = self.replay.shown, self.replay.gangs[entry.gang]
        placed, missing = shown.placed(gang.name), shown.missing(gang)
        if gang.has_group and gang.name not in shown.groups:
            self.fail(entry.at, f"{gang.name} starts without its PodGroup", gang.name)
        if gang.is_hostile or not shown.exists(gang):
            return
        if shown.is_held(gang) and not placed:
            self.fail(entry.at, f"{gang.name} starts though it is held", gang.name)
        if len(entry.nodes) < missing and not (gang.is_staged and shown.fits(gang, missing, shown.assigned())):
            self.fail(entry.at, f"{len(entry.nodes)} of {gang.name} are bound, but it needs {missing}", gang.name)


class NeverLeftInPart(Check):
    """At rest, a gang may run below its minimum only if somebody else has caused that during this run."""

    NAME, WATCHES = "left-in-part", (Stored, history.EvictionRefused, history.Phase)

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay)
        self._disturbed: dict[str, float] = {}
        self._began: dict[str, float] = {}

    def watch(self, entry: Entry) -> None:
        truth = self.replay.truth
        if isinstance(entry, Stored) and isinstance(pod := entry.object, Pod):
            old = truth.pods.get(pod.name)
            if old and pod.node and not old.node and not truth.placed(pod.gang):
                self._began[pod.gang] = entry.at
            was_live = old and not (old.is_terminating or old.has_ended)
            if was_live and (pod.is_terminating or pod.has_ended or not entry.exists) and entry.by != SCHEDULER:
                self._disturbed[pod.gang] = entry.at
        elif isinstance(entry, Stored) and isinstance(group := entry.object, Group):
            if group.minimum != truth.minimum(self.replay.gangs[group.name]) or not entry.exists:
                self._disturbed[group.name] = entry.at
        elif isinstance(entry, history.EvictionRefused):
            self._disturbed[entry.gang] = entry.at
        elif is_rest(entry):
            for gang in self.replay.honest_gangs():
                is_excused = self._disturbed.get(gang.name, -inf) > self._began.get(gang.name, 0) - _LONGEST_LAG
                # Room for later stages is only held for a time, and other schedulers do not see it.
                if truth.placed(gang.name) and truth.missing(gang) and not is_excused and not gang.is_staged:
                    self.fail(entry.at, f"{gang.name} is left {truth.missing(gang)} short of its minimum", gang.name)
