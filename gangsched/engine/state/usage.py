"""What each queue, namespace and user uses now, and has used lately.

Past use is resource-seconds that halve every half-life. They are kept divided by the seconds that a pod which had
always run would have gathered, which makes them an average in the units of present use: 8 GPUs that were held for one
half-life count as 4, and 8 that were held for ever as 8.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.queues import Queue, Queues
from gangsched.model.quantities import Tally, add
from gangsched.model.usage import OTHER, Load, Payer, Sums, largest_first

K = TypeVar("K")

MOST_IDLE = 10_000
"""So many users that run nothing are remembered at least, and twice as many at most. Likewise namespaces and queues."""


class Use:
    """The use of one queue, namespace or user. Only this module changes it."""

    __slots__ = ("_at", "_half_life", "_lag", "present")

    def __init__(self, half_life: float) -> None:
        self.present: Tally = {}
        """What its assigned pods request, by plain resource, including binds in flight and terminating pods."""
        self._half_life = half_life
        self._lag: Sums = {}
        """The average minus the present use, at the time `_at`. It only decays, so time alone needs no update."""
        self._at = 0.0

    def average(self, now: float) -> Sums:
        """Past use, with running pods counted up to now. It equals `present` if the half-life is 0."""
        found: Sums = dict(self.present)
        left = self._left_after(now - self._at)
        for name, lag in self._lag.items():
            found[name] = max(0.0, found.get(name, 0) + lag * left)
        return found

    def change(self, amounts: Iterable[tuple[str, int]], sign: int, at: float) -> None:
        add(self.present, amounts, sign)
        if self._half_life:
            self._add_lag(amounts, -sign, at)

    def restore(self, average: Sums, at: float) -> None:
        if self._half_life:
            self._add_lag(average.items(), 1, at)

    def merge(self, other: "Use") -> None:
        add(self.present, other.present.items())
        self._add_lag(other._lag.items(), 1, other._at)

    def _add_lag(self, amounts: Iterable[tuple[str, float]], times: float, at: float) -> None:
        if at > self._at:
            left = self._left_after(at - self._at)
            self._lag, self._at = {name: lag * left for name, lag in self._lag.items()}, at
        elif at < self._at:
            times *= self._left_after(self._at - at)
        lags = self._lag
        for name, amount in amounts:
            lags[name] = lags.get(name, 0) + amount * times

    def _left_after(self, seconds: float) -> float:
        return float(0.5 ** (max(seconds, 0) / self._half_life)) if self._half_life else 0


class Usage:
    """An index of the assigned pods that are charged to a queue. A pod with several queues counts in the first."""

    def __init__(self, half_life: float, queues: Queues) -> None:
        self.now = 0.0
        """The engine's time."""
        self._half_life, self._queues = half_life, queues
        self._nothing = Use(half_life)
        self._of_queues: dict[str, Use] = {}
        self._of_namespaces: dict[tuple[str, str], Use] = {}
        self._of_users: dict[Payer, Use] = {}
        self._under: dict[Queue, Use] = {}
        """The sums for the inner queues that were asked for, in the tree `_tree`."""
        self._tree: object = None
        self._restored_at, self._has_forgotten = 0.0, False
        self._sweep_at = 2 * MOST_IDLE
        self._changed: set[Payer] = set()

    def of_queue(self, queue: str) -> Use:
        """That of the gangs directly in the queue."""
        return self._of_queues.get(queue, self._nothing)

    def under(self, queue: Queue) -> Use:
        """That of the queue and of all that are below it now."""
        if not queue.children:
            return self.of_queue(queue.name)
        if self._tree is not self._queues.by_name:
            self._tree, self._under = self._queues.by_name, {}
        if queue not in self._under:
            use = self._under[queue] = Use(self._half_life)
            for part in (self.of_queue(queue.name), *map(self.under, queue.children)):
                use.merge(part)
        return self._under[queue]

    def of_namespace(self, queue: str, namespace: str) -> Use:
        return self._of_namespaces.get((queue, namespace), self._nothing)

    def of_user(self, queue: str, namespace: str, user: str) -> Use:
        return self._of_users.get(Payer(queue, namespace, user), self._nothing)

    def payers(self) -> Iterable[Payer]:
        """Those whose use is remembered."""
        return self._of_users.keys()

    def take_changed(self) -> set[Payer]:
        """Those whose use has changed since the last call, other than by time."""
        changed, self._changed = self._changed, set()
        return changed

    def restore(self, at: float, averages: Mapping[Payer, Sums]) -> None:
        """Take over what `averages` returned at that time. Pods then count only from then on."""
        self._restored_at = at
        for payer, average in averages.items():
            for use in self._uses(payer):
                use.restore(average, at)

    def averages(self, at: float) -> dict[Payer, Sums]:
        """Parts that add up to each namespace's and queue's average. Under `OTHER` is what the forgotten used."""
        found = {payer: use.average(at) for payer, use in self._of_users.items()}
        if self._has_forgotten:
            wholes = {Payer(*key, OTHER): use for key, use in self._of_namespaces.items()}
            _add_rests(found, wholes, lambda payer: Payer(*payer[:2], OTHER), at)
            wholes = {Payer(name, OTHER, OTHER): use for name, use in self._of_queues.items()}
            _add_rests(found, wholes, lambda payer: Payer(payer.queue, OTHER, OTHER), at)
        return found

    def add_ended(self, load: Load, start: float, end: float) -> None:
        """Count a pod that ended before this process saw it."""
        for use in self._uses(load.payer) if end > self._restored_at else ():
            use.change(load.requests, 1, max(start, self._restored_at))
            use.change(load.requests, -1, end)

    def add(self, assigned: AssignedPod, *alike: AssignedPod) -> None:
        """A pod that was bound before this process saw it counts from then. The `alike` are charged the same."""
        if assigned.queues:
            if assigned.counted_from is None:
                assigned.counted_from = min(max(assigned.since, self._restored_at), self.now)
            for each in alike:
                each.counted_from = assigned.counted_from
            self._change(assigned, 1 + len(alike), assigned.counted_from)

    def remove(self, assigned: AssignedPod) -> None:
        if assigned.queues:
            self._change(assigned, -1, self.now)
            assigned.counted_from = self.now

    def retract(self, assigned: AssignedPod) -> None:
        """Remove a pod as if it had never been added."""
        if assigned.queues and assigned.counted_from is not None:
            self._change(assigned, -1, assigned.counted_from)

    def _change(self, assigned: AssignedPod, sign: int, at: float) -> None:
        payer, requests = Payer(assigned.queues[0], assigned.pod.namespace, assigned.user), assigned.pod.shape.requests
        for use in self._uses(payer):
            use.change(requests, sign, at)

    def _uses(self, payer: Payer) -> list[Use]:
        """Every sum that includes this payer, who is about to be charged."""
        if len(self._of_users) > self._sweep_at:
            self._sweep()
        self._changed.add(payer)
        found = [
            self._use(self._of_queues, payer.queue),
            self._use(self._of_namespaces, payer[:2]),
            self._use(self._of_users, payer),
        ]
        if self._under and self._tree is self._queues.by_name:
            found += [self._under[queue] for queue in self._queues.path(payer.queue) if queue in self._under]
        return found

    def _use(self, table: dict[K, Use], key: K) -> Use:
        if (use := table.get(key)) is None:
            use = table[key] = Use(self._half_life)
        return use

    def _sweep(self) -> None:
        """Forget the idle that have used least. A user's past still counts for the namespace and the queue."""
        self._forget_idle(self._of_queues)
        self._forget_idle(self._of_namespaces)
        self._forget_idle(self._of_users)
        self._has_forgotten = True
        self._changed &= self._of_users.keys()
        self._sweep_at = len(self._of_users) + MOST_IDLE

    def _forget_idle(self, table: dict[K, Use]) -> None:
        if len(table) > MOST_IDLE:
            idle = {key: use.average(self.now) for key, use in table.items() if not use.present}
            for key in largest_first(idle)[MOST_IDLE:]:
                del table[key]


def _add_rests(
    parts: dict[Payer, Sums], wholes: Mapping[Payer, Use], whole_of: Callable[[Payer], Payer], at: float
) -> None:
    """Add to the parts, under each whole's own key, what they lack of it."""
    rests = {key: use.average(at) for key, use in wholes.items()}
    for payer, average in parts.items():
        rest = rests.get(whole_of(payer), {})
        for name in rest.keys() & average.keys():
            rest[name] -= average[name]
    for key, rest in rests.items():
        part = parts.setdefault(key, {})
        part.update({name: part.get(name, 0) + amount for name, amount in rest.items() if amount > 0})
