"""The promise to a team: it gets its guarantee within the stated time, whatever other tenants write."""

from hack.faultsim.checker import cover, history
from hack.faultsim.checker.history import Entry, Gang
from hack.faultsim.checker.replay import Check, Replay

_BACK_OFFS_END = 900
"""For so long after a storm, a gang may still be backing off from its faults."""

_SLACK = 5
"""For the requests themselves."""


class GetsItsGuarantee(Check):
    """A gang is owed while its side is within its guarantee with all its gangs, and only borrowers are in its way."""

    NAME, WATCHES = "guarantee-late", (history.Stored, history.Phase)

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay)
        self._owed_since: dict[str, float] = {}
        self._changed_at = 0.0

    def watch(self, entry: Entry) -> None:
        """The cluster has been as it is now since the last change."""
        replay, began, self._changed_at = self.replay, self._changed_at, entry.at
        began = max(began, replay.phase_began + _BACK_OFFS_END)
        if replay.phase != "calm":
            self._owed_since = {}
        elif entry.at > began:
            owed = (gang for gang in replay.honest_gangs() if self._is_owed(gang))
            self._owed_since = {gang.name: self._owed_since.get(gang.name, began) for gang in owed}
            for name, since in self._owed_since.items():
                if entry.at > (due := since + self._stated_time(replay.gangs[name])):
                    self.fail(due, f"{name} has been within its guarantee for {due - since:.0f} s, and waits", name)

    def _stated_time(self, gang: Gang) -> float:
        queues = self.replay.truth.queues
        slowest = max(each.min_runtime for each in queues.values()) + 2 * max(
            each.max_grace for each in queues.values()
        )
        return queues[gang.queue].reclaim_after + slowest + gang.timeout + _SLACK

    def _is_owed(self, gang: Gang) -> bool:
        truth = self.replay.truth
        if not (needed := self.replay.can_be_tried(gang)):
            return False
        path, present = truth.path(gang.queue), cover.present(truth)
        if not all(
            cover.names(each, gang) and cover.surely_holds(each, cover.most_use(truth, each, present)) for each in path
        ):
            return False
        rivals = (each for each in truth.queues.values() if not each.parent and each != path[0])
        covered = {name for side in rivals for name in cover.may_be_covered(truth, side)}
        # Another gang that is within a guarantee may be first in line for the same room.
        others = [each for each in present if each is not gang and not each.is_hostile and truth.missing(each)]
        if any(self.replay.can_be_tried(each) and self._may_claim(each) for each in others):
            return False
        stay = [
            pod for pod in truth.assigned() if not pod.gang or pod.gang in covered or truth.is_under(pod.gang, path[0])
        ]
        return any(truth.fits(gang, needed, stay, flavor) for flavor in truth.flavors(gang))

    def _may_claim(self, gang: Gang) -> bool:
        said = self.replay.said.get(gang.name)
        return bool(said and said.reserved_for) and any(
            cover.names(q, gang) for q in self.replay.truth.path(gang.queue)
        )
