"""The tree of queues, with what each uses. An error makes a queue and those below it unusable, but no others."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.model.flavors import is_flavored, plain, with_flavor, with_plain
from gangsched.model.quantities import Amounts, Tally, add, format_quantity, is_device, total
from gangsched.model.queues import DEFAULT_QUEUE, MAX_LEVELS, EvictionTimes, GangQueue, StopPolicy
from gangsched.model.selectors import Requirement

_DEFAULT_TIMES = EvictionTimes()

_Label = tuple[str, str | None] | None
"""A label that a selector needs: a key with its value, or with None for any value. None if it needs no label."""


class QueueCondition(NamedTuple):
    """The reason and message of a queue's status."""

    reason: str
    message: str


@dataclass(slots=True, eq=False)
class Queue:
    """A GangQueue with its place in the tree and its usage."""

    spec: GangQueue
    guaranteed: Tally
    """It is empty if the queue, or one above it, was promised more than its parent has."""
    number: int
    """Counts from 1, and stands for the queue in arrays."""
    path: tuple["Queue", ...] = ()
    """The queues from the top of the tree down to this one."""
    times: EvictionTimes = _DEFAULT_TIMES
    """Its own, filled in from the queues above."""
    is_scavenger: bool = False
    stopped_by: "Queue | None" = None
    """The queue at or above it with the strictest stop policy, if any has one."""
    limit_per_user: Amounts = ()
    """Its own, or else the nearest above."""
    children: list["Queue"] = field(default_factory=list)
    error: QueueCondition | None = None
    """Why the queue is unusable, or None if it is usable."""
    warning: QueueCondition | None = None
    """An error in its children that is reported here too, but leaves this queue usable."""
    is_overpromised: bool = False
    used: Tally = field(default_factory=dict)
    """What the assigned pods of this queue and of those below it request, including terminating pods."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def has_limits(self) -> bool:
        return bool(self.spec.limit or self.limit_per_user)


class Queues:
    def __init__(self) -> None:
        self.specs: dict[str, GangQueue] = {}
        self.edits: dict[str, GangQueue | None] = {}
        """The changes to `specs` that the next `rebuild` applies. None is a deletion."""
        self.saved_use: dict[str, Tally] = {}
        """What the status of each queue that has one says that it uses."""
        self.annotated: dict[str, str] = {}
        """The queue that each namespace's annotation names."""
        self.homes: dict[str, str] = {}
        """By namespace, the queue of the gangs that name none, unless that is the default queue."""
        self.edited_namespaces: set[str] = set()
        """The namespaces whose entry in `homes` is out of date."""
        self._accounts: dict[tuple[tuple[str, ...], str], Tally] = {}
        """Usage by `AssignedPod.queues` and flavor. The keys are names, so it survives any change to the tree."""
        self.rebuild()

    def rebuild(self) -> None:
        """Apply the edits, build and validate the tree, and add up each queue's usage again."""
        self.specs = {name: spec for name, spec in (self.specs | self.edits).items() if spec}
        self.edits = {}
        specs = {DEFAULT_QUEUE: GangQueue(DEFAULT_QUEUE), **self.specs}
        self.by_name = {
            name: Queue(spec, dict(spec.guaranteed), number)
            for number, (name, spec) in enumerate(sorted(specs.items()), 1)
        }
        self.top: list[Queue] = []
        for queue in self.by_name.values():
            self._link(queue)
        for queue in sorted(self.by_name.values(), key=lambda queue: len(queue.path)):
            _validate(queue)
        self.has_limits = any(queue.has_limits for queue in self.by_name.values())
        self.has_guarantees = any(queue.guaranteed for queue in self.by_name.values())
        self.scavengers = frozenset(name for name, queue in self.by_name.items() if queue.is_scavenger)
        self.stops_gangs = any(
            queue.times.max_runtime or queue.spec.stop_policy is StopPolicy.HOLD_AND_DRAIN
            for queue in self.by_name.values()
        )
        limited = {name for each in specs.values() for name, _ in (*each.limit, *(each.limit_per_user or ()))}
        named = set(filter(is_flavored, limited.union(name for each in specs.values() for name, _ in each.guaranteed)))
        self.flavored_names = sorted(named)
        self.flavored = frozenset(map(plain, named))
        """The resources that some queue names with a flavor."""
        self.has_flavor_limits = any(map(is_flavored, limited))
        self._contested: dict[Queue | None, frozenset[str]] = {}
        self._by_label = _index_by_label([queue for queue in self.by_name.values() if queue.spec.namespace_selector])
        self._changed: set[str] = set()
        self._charged: dict[tuple[str, ...], list[Queue]] = {}
        for (names, flavor), used in self._accounts.items():
            for queue in self.charged(names):
                add(queue.used, self.charges(used.items(), flavor))

    def charges(self, requests: Iterable[tuple[str, int]], flavor: str) -> Iterable[tuple[str, int]]:
        """What these requests are charged on a node of this flavor."""
        return with_flavor(requests, flavor, self.flavored) if flavor or self.flavored else requests

    def contested_at(self, queue: Queue) -> frozenset[str]:
        """The devices and flavors that the queue or one of its siblings is guaranteed."""
        parent = queue.path[-2] if len(queue.path) > 1 else None
        if parent not in self._contested:
            names = (name for each in (parent.children if parent else self.top) for name in each.guaranteed)
            self._contested[parent] = frozenset(name for name in names if is_device(name) or is_flavored(name))
        return self._contested[parent]

    def path(self, name: str) -> tuple[Queue, ...]:
        return self.by_name[name].path if name in self.by_name else ()

    def has_no_place(self, name: str) -> bool:
        """Whether the queue is gone, or its line of parents does not lead to the top of the tree."""
        queue = self.by_name.get(name)
        return queue is None or (len(queue.path) == 1 and queue.spec.parent is not None)

    def home(self, namespace: str) -> str:
        return self.homes.get(namespace, DEFAULT_QUEUE)

    def may_select(self, labels: Mapping[str, str]) -> list[Queue]:
        """Some queues with a selector of their own, among them all whose selector matches these labels."""
        present: list[_Label] = [None, *labels.items(), *((key, None) for key in labels)]
        return [queue for label in present for queue in self._by_label.get(label, ())]

    def times(self, name: str | None) -> EvictionTimes:
        return self.by_name[name].times if name in self.by_name else _DEFAULT_TIMES

    def stopped_by(self, name: str) -> Queue | None:
        return self.by_name[name].stopped_by if name in self.by_name else None

    def scavengers_below(self, name: str) -> frozenset[str]:
        """The queues whose gangs yield to this one's, whatever their priorities."""
        return frozenset() if name in self.scavengers else self.scavengers

    def limit_per_user(self, name: str) -> Amounts:
        return self.by_name[name].limit_per_user if name in self.by_name else ()

    def charged(self, names: tuple[str, ...]) -> list[Queue]:
        """The queues whose usage includes a pod that is charged to these: the named queues and all above them."""
        if names not in self._charged:
            self._charged[names] = list(dict.fromkeys(queue for name in names for queue in self.path(name)))
        return self._charged[names]

    def add(self, assigned: AssignedPod, sign: int = 1) -> None:
        if names := assigned.queues:
            account, requests = (names, assigned.flavor), assigned.pod.shape.requests
            add(self._accounts.setdefault(account, {}), requests, sign)
            if not self._accounts[account]:
                del self._accounts[account]
            self._changed.update(names)
            # Without a GangQueue nothing reads the usage, and the first GangQueue causes a rebuild.
            for queue in self.charged(names) if self.specs else ():
                add(queue.used, self.charges(requests, assigned.flavor), sign)

    def remove(self, assigned: AssignedPod) -> None:
        self.add(assigned, -1)

    def take_changed(self) -> set[str]:
        """The queues in which a pod was charged or released since the last call or rebuild."""
        changed, self._changed = self._changed, set()
        return changed

    def _link(self, queue: Queue) -> None:
        path = [queue]
        while (parent := path[0].spec.parent) and not queue.error:
            if parent not in self.by_name:
                queue.error = QueueCondition(
                    "ParentNotFound", f"the parent {parent} of queue {path[0].name} does not exist"
                )
            elif self.by_name[parent] in path:
                ring = " > ".join([parent, *(each.name for each in path[: path.index(self.by_name[parent]) + 1])])
                queue.error = QueueCondition("ParentCycle", f"queues are their own ancestors: {ring}")
            elif len(path) == MAX_LEVELS:
                queue.error = QueueCondition("TooDeep", f"it lies below the {MAX_LEVELS} levels that a tree may have")
            else:
                path.insert(0, self.by_name[parent])
        queue.path = (queue,) if queue.error else tuple(path)
        queue.times = EvictionTimes(**{name: seconds for each in queue.path for name, seconds in each.spec.times})
        said = [each.spec.scavenger for each in queue.path if each.spec.scavenger is not None]
        queue.is_scavenger = bool(said) and said[-1]
        stopped = (each for each in queue.path if each.spec.stop_policy is not StopPolicy.NONE)
        queue.stopped_by = min(stopped, key=lambda each: each.spec.stop_policy is StopPolicy.HOLD, default=None)
        per_user = (each.spec.limit_per_user for each in reversed(queue.path))
        queue.limit_per_user = next((each for each in per_user if each is not None), ())
        (queue.path[-2].children if len(queue.path) > 1 else self.top).append(queue)


def _validate(queue: Queue) -> None:
    """Set the errors of a queue and its children. Its parent must have been validated first."""
    if queue.spec.invalid:
        queue.error = QueueCondition("InvalidSpec", queue.spec.invalid)
    elif not queue.error and len(queue.path) > 1 and (error := queue.path[-2].error):
        queue.error = QueueCondition(
            "ParentUnavailable", f"its parent {queue.path[-2].name} is unusable ({error.reason})"
        )
    if queue.is_overpromised or (len(queue.path) > 1 and queue.path[-2].is_overpromised):
        # Cover is inherited upward, so these guarantees would protect more than the parent's does.
        queue.is_overpromised, queue.guaranteed = True, {}
    granted = total(with_plain(child.spec.guaranteed).items() for child in queue.children)
    for name, amount in queue.guaranteed.items():
        if granted.get(name, 0) > amount:
            sums = f"{format_quantity(name, granted[name])} {name}, but it has only {format_quantity(name, amount)}"
            queue.warning = QueueCondition(
                "GuaranteesExceedParent", f"the children of queue {queue.name} are guaranteed {sums}"
            )
            for child in queue.children:
                if name in with_plain(child.guaranteed.items()):
                    child.error, child.is_overpromised = queue.warning, True


def _index_by_label(queues: list[Queue]) -> dict[_Label, list[Queue]]:
    """File each queue under the requirement of its selector that the fewest others share."""
    uses = Counter(requirement for queue in queues for requirement in queue.spec.namespace_selector)
    index: dict[_Label, list[Queue]] = {}
    for queue in queues:
        needed = (each for each in queue.spec.namespace_selector if each.operator in ("In", "Exists"))
        for label in _labels_meeting(min(needed, key=uses.__getitem__, default=None)):
            index.setdefault(label, []).append(queue)
    return index


def _labels_meeting(requirement: Requirement | None) -> set[_Label]:
    return {(requirement.key, value) for value in requirement.values or [None]} if requirement else {None}
