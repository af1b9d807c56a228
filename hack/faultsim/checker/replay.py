"""Replays a history, and keeps what several checks need of it."""

from collections.abc import Iterator

from hack.faultsim.checker import history
from hack.faultsim.checker.history import Entry, Gang, Said, Violation
from hack.faultsim.checker.picture import Picture


class Replay:
    """An order is judged by what the scheduler had been shown, so lag needs no allowance. An outcome is judged by
    what is true. Each check sees an entry before it is applied.
    """

    def __init__(self) -> None:
        self.gangs: dict[str, Gang] = {}
        self.truth, self.shown = Picture(self.gangs), Picture(self.gangs)
        self.said: dict[str, Said] = {}
        self.phase, self.phase_began, self.now = "", 0.0, 0.0

    def apply(self, entry: Entry) -> None:
        match entry:
            case history.Shown():
                self.shown.take(entry.object, entry.exists)
            case history.Stored():
                self.truth.take(entry.object, entry.exists)
            case history.Said():
                self.said[entry.gang] = entry
            case history.Submitted():
                self.gangs[entry.gang.name] = entry.gang
            case history.Started():
                self.shown = Picture(self.gangs)
                self.shown.successes.update({gang: set(pods) for gang, pods in self.truth.successes.items()})
            case history.BindsOrdered():
                for pod, node in entry.nodes.items():
                    self.shown.assume(pod, node)
            case history.BindsUndone():
                for pod in entry.pods:
                    self.shown.forget(pod)
            case history.EvictionsOrdered():
                self.shown.evicting.update(pod for victim in entry.victims for pod in victim.pods)
            case history.EvictionsCancelled():
                self.shown.evicting.difference_update(entry.pods)
            case history.Phase():
                self.phase, self.phase_began = entry.name, entry.at
        self.now = entry.at

    def honest_gangs(self) -> Iterator[Gang]:
        """Those that exist and are promised something."""
        named = dict.fromkeys([*self.truth.groups, *self.truth.workloads])
        return (gang for gang in map(self.gangs.__getitem__, named) if not gang.is_hostile and self.truth.exists(gang))

    def can_be_tried(self, gang: Gang) -> int:
        """How many members would surely start the gang, if it has them and nothing holds it. Otherwise 0."""
        truth, top = self.truth, self.truth.workloads.get(gang.name)
        placed = len(truth.placed(gang.name))
        needed = truth.minimum(gang) - placed - (top.succeeded if top else 0)
        if (
            needed <= 0
            or not truth.missing(gang)
            or truth.is_held(gang)
            or (top and top.is_suspended and not top.is_marked)
        ):
            return 0
        is_to_come = (top and top.is_suspended) or (gang.is_staged and not placed)
        return needed if is_to_come or len(truth.waiting(gang.name)) >= needed else 0


class Check:
    """One property. `watch` gets every entry of the types in `WATCHES`."""

    NAME: str
    WATCHES: tuple[type[Entry], ...]

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self.violations: list[Violation] = []

    def watch(self, entry: Entry) -> None:
        raise NotImplementedError

    def fail(self, at: float, text: str, *gangs: str) -> None:
        self.violations.append(Violation(at, self.NAME, text, gangs))


def is_rest(entry: Entry) -> bool:
    return isinstance(entry, history.Phase) and entry.name in ("rest", "end")
