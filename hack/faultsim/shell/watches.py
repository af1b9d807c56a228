"""The scheduler's watches and its cache. Each kind's events come in order, but no kind waits for another."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from gangsched.model.bookings import GangBooking
from gangsched.model.context import Budget, Namespace, PriorityClass
from gangsched.model.devices import ClaimTemplate, DeviceClaim, DeviceClass, ResourceSlice
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from gangsched.model.workloads import WatchedKind, Workload
from hack.faultsim.cluster.api_server import ApiServer, Change
from hack.faultsim.world import World

F = TypeVar("F", Pod, Workload)

WORKLOAD_KINDS = ("Job", "JobSet", "StatefulSet")

_TYPES = (
    *(WatchedKind, DeviceClass, DeviceClaim, ClaimTemplate, ResourceSlice),
    *(Node, Namespace, PriorityClass, Budget, Pod, PodGroup, GangQueue, GangBooking),
)
"""In the order in which the operator hands them to a new engine, after the workloads."""


class _OnItsWay(NamedTuple):
    change: Change
    is_held_up: bool
    acts_before: int


class _Watch:
    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.known: dict[str, Change] = {}
        self.on_their_way: deque[_OnItsWay] = deque()
        self.busy_until = self.lags_until = 0.0
        self.is_broken = False


class Watches:
    def __init__(self, world: World, api: ApiServer) -> None:
        self._world, self._api = world, api
        self._watches = {name: _Watch(Workload) for name in WORKLOAD_KINDS}
        self._watches |= {each.__name__: _Watch(each) for each in _TYPES}
        self._newest = 0
        self.sink: Callable[[Change], None] | None = None
        self.acts = 0
        """How often an engine has decided or ordered something. A lag during which none did has had no effect."""
        self.stale_until = 0.0
        """Nothing is written or decided before then."""
        api.listen(None, self._send)

    def known(self) -> list[Change]:
        return [change for watch in self._watches.values() for change in watch.known.values()]

    def latest(self, fact: F) -> F | None:
        found = self._watches[_kind_of(fact)].known.get(fact.name)
        return found.fact if found and found.fact.uid == fact.uid else None

    def catch_up(self) -> None:
        """What a new leader waits for. The other watches may still lag."""
        for kind in (Pod, DeviceClaim):
            watch = self._watches[kind.__name__]
            self._deliver(watch, self._api.version)

    def expire(self) -> None:
        """Break a watch so that it must list anew, and never sees what came and went meanwhile."""
        world = self._world
        busiest = max(self._watches, key=lambda name: len(self._watches[name].on_their_way))
        watch = self._watches[name := world.one_of(busiest, "Pod", "Pod", "PodGroup", "Job", "DeviceClaim", "Node")]
        if not watch.is_broken:
            watch.is_broken, seconds = True, world.between(0.1, world.one_of(1, 3, 12))
            watch.on_their_way.clear()
            self.stale_until = max(self.stale_until, world.clock.now + seconds + 0.001)
            world.clock.after(seconds, partial(self._relist, name, watch))

    def _send(self, change: Change) -> None:
        world, watch = self._world, self._watches[_kind_of(change.fact)]
        if watch.is_broken:
            return
        now = world.clock.now
        if watch.lags_until <= now and world.strikes("lag"):
            watch.lags_until = now + world.between(0.05, world.one_of(0.5, 1, 2, 2, 8))
        watch.busy_until = max(watch.busy_until, watch.lags_until, now + world.between(0.002, 0.02))
        watch.on_their_way.append(_OnItsWay(change, watch.lags_until > now, self.acts))
        world.clock.at(watch.busy_until, partial(self._deliver, watch, change.version))

    def _deliver(self, watch: _Watch, through: int) -> None:
        while watch.on_their_way and watch.on_their_way[0].change.version <= through:
            change, is_held_up, acts_before = watch.on_their_way.popleft()
            if is_held_up and self.acts > acts_before:
                kind = "reordered-event" if self._newest > change.version else "late-event"
                self._world.note_fault(kind, f"{watch.kind.__name__} {change.fact.name}")
            self._take(watch, change)

    def _relist(self, name: str, watch: _Watch) -> None:
        listed = {each.fact.name: each for each in self._api.latest_changes(watch.kind) if _kind_of(each.fact) == name}
        if listed != watch.known:
            self._world.note_fault("relist", name)
        absent = [each._replace(exists=False) for key, each in watch.known.items() if key not in listed]
        for change in (*listed.values(), *absent):
            self._take(watch, change)
        watch.is_broken = False

    def _take(self, watch: _Watch, change: Change) -> None:
        name, self._newest = change.fact.name, max(self._newest, change.version)
        if (old := watch.known.get(name)) and getattr(old.fact, "uid", None) != getattr(change.fact, "uid", None):
            self._take(watch, old._replace(exists=False))
        if change.exists:
            watch.known[name] = change
        else:
            change = watch.known.pop(name)._replace(exists=False)
        if self.sink:
            self.sink(change)


def _kind_of(fact: Fact) -> str:
    return fact.kind if isinstance(fact, Workload) else type(fact).__name__
