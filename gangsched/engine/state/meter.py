"""Counts the resource-seconds of bound pods, for the daily sums and for the metrics.

The sums follow the pods' own times, so they agree with what anybody can add up from the pods. A reading includes the
pods that still run, and says until when. So a successor counts every pod that it finds, running or finished, from that
second on, and needs no list of the pods that were counted.
"""

from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally, add
from gangsched.model.usage import DAY, DAYS_KEPT, Load, Payer


class Meter:
    """An index of the assigned pods. It is off, and costs nothing, until somebody wants its readings."""

    def __init__(self) -> None:
        self.now = 0.0
        """The engine's time."""
        self.is_on = False
        self.has_ended_use = False
        """Whether a pod has ended since the last reading."""
        self.history_read = 0
        """The version of the run history at the last reading."""
        self._earliest = self.read_through = 0
        self._steps: dict[tuple[Load, int], tuple[int, int]] = {}
        self._counters: dict[tuple[str, str], tuple[Tally, Tally]] = {}
        """By queue and flavor, what is in use, and the resource-seconds that it would have gathered since 1970, less
        those that have been gathered since this process started.
        """

    def turn_on(self, through: int) -> None:
        """All use until this second has been counted by others."""
        self.is_on, self.read_through = True, through
        self._earliest = max(through, (int(self.now) // DAY - DAYS_KEPT + 1) * DAY)

    def add(self, assigned: AssignedPod) -> None:
        """Follow any change to the pod. It counts while it is bound and is charged to a queue."""
        if self.is_on:
            self._follow(assigned, assigned.pod)

    def remove(self, assigned: AssignedPod) -> None:
        """The pod is added again at once, or was never bound, or has been ended."""

    def end(self, assigned: AssignedPod, pod: Pod, at: float) -> None:
        """`pod` is the last that is known of it."""
        if self.is_on:
            self._follow(assigned, pod)
            self._stop(assigned, at)
            self.has_ended_use |= bool(assigned.queues)

    def retract(self, assigned: AssignedPod) -> None:
        """Take back all that was counted for the pod, so that it can be added again."""
        self._stop(assigned, assigned.metered_at)

    def add_ended(self, load: Load, start: float, end: float) -> None:
        """Count a pod that ended before this process saw it."""
        if self.is_on and end > self._earliest:
            self._step(load, 1, start)
            self._step(load, -1, end)
            self.has_ended_use = True

    def take_steps(self) -> dict[tuple[Load, int], tuple[int, int]]:
        """Those of a reading until now, which moves `read_through`."""
        steps, self._steps, self.has_ended_use = self._steps, {}, False
        self.read_through = max(int(self.now), self.read_through)
        running: dict[Load, int] = {}
        for (load, _), (count, _) in steps.items():
            running[load] = running.get(load, 0) + count
        day, at = self.read_through // DAY, self.read_through
        self._steps = {(load, day): (count, count * at) for load, count in running.items() if count}
        return steps

    def totals(self) -> dict[tuple[str, str], Tally]:
        """The resource-seconds that this process has seen pass, by queue and flavor. They never fall."""
        found: dict[tuple[str, str], Tally] = {}
        for key, (present, offset) in self._counters.items():
            found[key] = dict.fromkeys(present, 0) | {name: -amount for name, amount in offset.items()}
            for name, amount in present.items():
                found[key][name] += amount * int(self.now)
        return found

    def _follow(self, assigned: AssignedPod, pod: Pod) -> None:
        load = None
        if assigned.queues and pod.node:
            payer = Payer(assigned.queues[0], pod.namespace, assigned.user)
            load = Load(payer, assigned.flavor, assigned.pod.shape.requests)
        if load != assigned.metered:
            self._stop(assigned, self.now)
            if load:
                assigned.metered, assigned.metered_at = load, max(pod.bound_at or assigned.since, assigned.metered_at)
                self._step(load, 1, assigned.metered_at)
                self._count(load, 1)

    def _stop(self, assigned: AssignedPod, at: float) -> None:
        if load := assigned.metered:
            assigned.metered, assigned.metered_at = None, max(at, assigned.metered_at)
            self._step(load, -1, assigned.metered_at)
            self._count(load, -1)

    def _step(self, load: Load, sign: int, at: float) -> None:
        second = max(int(min(at, self.now)), self._earliest)
        count, times = self._steps.get(key := (load, second // DAY), (0, 0))
        self._steps[key] = count + sign, times + sign * second

    def _count(self, load: Load, sign: int) -> None:
        present, offset = self._counters.setdefault((load.payer.queue, load.flavor), ({}, {}))
        add(present, load.requests, sign)
        add(offset, load.requests, sign * int(self.now))
