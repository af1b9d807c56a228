"""The API server: its store, and the rules of the writes that have any."""

from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from math import inf
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from gangsched.model.commands import Binding
from gangsched.model.context import Budget
from gangsched.model.devices import DeviceClaim
from gangsched.model.events import Event, EvictionsRecovered, HoldingsPublished, UsageRestored
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from hack.faultsim.checker import history
from hack.faultsim.checker.history import SCHEDULER
from hack.faultsim.journal import record_of
from hack.faultsim.names import GANG
from hack.faultsim.world import World

F = TypeVar("F")


class Reply(Enum):
    OK = auto()
    REFUSED = auto()
    CONFLICT = auto()
    GONE = auto()
    UNKNOWN = auto()
    """The request or its reply was lost."""
    UNWANTED = auto()
    """It was never sent."""


class Change(NamedTuple):
    fact: Any
    exists: bool
    old: Any
    by: str
    version: int
    record: history.Object | None


class ApiServer:
    def __init__(self, world: World) -> None:
        self._world = world
        self._objects: defaultdict[type, dict[str, Change]] = defaultdict(dict)
        self._pods: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
        self._listeners: defaultdict[type | None, list[Callable[[Change], None]]] = defaultdict(list)
        self.version = 0
        self.forbidden: set[str] = set()
        """The names of the pods whose binds an admission policy refuses."""
        self.eviction_record: list[EvictionsRecovered] = []
        self.left_behind: dict[type, Event] = {
            UsageRestored: UsageRestored(is_metered=True),
            HoldingsPublished: HoldingsPublished(),
        }
        """The GangUsage and GangScheduler objects, as the events that they are read into."""

    def listen(self, kind: type | None, listener: Callable[[Change], None]) -> None:
        """A listener must not write at once, as no real one could."""
        self._listeners[kind].append(listener)

    def named(self, kind: type[F], name: str) -> F | None:
        return found.fact if (found := self._objects[kind].get(name)) else None

    def get(self, fact: F) -> F | None:
        """The stored version, unless another object has taken its name."""
        found = self.named(type(fact), getattr(fact, "name", ""))
        return found if getattr(found, "uid", None) == getattr(fact, "uid", None) else None

    def all(self, kind: type[F]) -> list[F]:
        return [each.fact for each in self._objects[kind].values()]

    def latest_changes(self, kind: type) -> list[Change]:
        return list(self._objects[kind].values())

    def latest_change(self, kind: type, name: str) -> Change | None:
        return self._objects[kind].get(name)

    def pods_of(self, gang: str) -> list[Pod]:
        return list(self._pods[gang].values()) if gang in self._pods else []

    def put(self, fact: Any, by: str, **fields: Any) -> None:
        self.version += 1
        if isinstance(fact, Pod):
            fact = replace(fact, version=str(self.version), **fields)
            self._pods[fact.labels.get(GANG, "")][fact.name] = fact
        elif isinstance(fact, PodGroup | DeviceClaim):
            fact = replace(fact, version=self.version, **fields)
        elif fields:
            fact = replace(fact, **fields)
        old = self.named(type(fact), fact.name)
        self._objects[type(fact)][fact.name] = change = Change(fact, True, old, by, self.version, record_of(fact))
        self._announce(change)

    def patch(self, fact: Fact, by: str, **fields: Any) -> Reply:
        if not (stored := self.get(fact)):
            return Reply.GONE
        if any(getattr(stored, name) != value for name, value in fields.items()):
            self.put(stored, by, **fields)
        return Reply.OK

    def update(self, fact: Fact, by: str, **fields: Any) -> Reply:
        """A patch that names the version of this very fact."""
        stored = self.get(fact)
        return Reply.CONFLICT if stored and stored is not fact else self.patch(fact, by, **fields)

    def remove(self, fact: Any, by: str) -> None:
        if stored := self.get(fact):
            self.version += 1
            last = self._objects[type(fact)].pop(fact.name)
            if isinstance(stored, Pod):
                del self._pods[stored.labels.get(GANG, "")][stored.name]
            self._announce(Change(stored, False, stored, by, self.version, last.record))

    def bind(self, binding: Binding, dry_run: bool) -> Reply:
        """Like the real one, it looks neither at the node nor at its room."""
        if not (pod := self.get(binding.pod)):
            return Reply.GONE
        if pod.node or pod.deleted:
            return Reply.CONFLICT
        if pod.name in self.forbidden:
            if self._world.is_stormy:
                self._world.note_fault("forbidden-member", pod.uid)
            return Reply.REFUSED
        if not dry_run:
            bound = {"binding_record": binding.binding_record, "bound_at": self._world.clock.now // 1}
            self.put(pod, SCHEDULER, node=binding.node, unscheduled=None, **bound)
        return Reply.OK

    def evict(self, pod: Pod, max_grace: float, dry_run: bool = False) -> Reply:
        if not (stored := self.get(pod)):
            return Reply.GONE
        budget = self.named(Budget, pod.labels.get(GANG, ""))
        if budget and stored.phase == "Running" and not stored.deleted:
            if budget.allowed < 1:
                self._world.history.append(history.EvictionRefused(self._world.clock.now, budget.name))
                return Reply.REFUSED
            if not dry_run:
                self.put(budget, SCHEDULER, allowed=budget.allowed - 1)
        return Reply.OK if dry_run else self.delete_pod(stored, SCHEDULER, max(1, max_grace), evicted=True)

    def delete_pod(self, pod: Pod, by: str, max_grace: float = inf, **fields: Any) -> Reply:
        """A pod that runs is left for its kubelet to remove. A grace period can only get shorter."""
        if not (stored := self.get(pod)):
            return Reply.GONE
        deadline = (self._world.clock.now + min(stored.traits.grace, max_grace)) // 1
        if not stored.node or stored.finished:
            self.remove(stored, by)
        elif stored.deleted is None or deadline < stored.deleted:
            self.put(stored, by, deleted=deadline, **fields)
        return Reply.OK

    def _announce(self, change: Change) -> None:
        if change.record:
            self._world.history.append(history.Stored(self._world.clock.now, change.record, change.exists, change.by))
        for listener in (*self._listeners[None], *self._listeners[type(change.fact)]):
            listener(change)
