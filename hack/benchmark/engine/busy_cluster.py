"""A full cluster with a deep backlog, in which pods end one by one and a new gang arrives for each that starts."""

import random
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.model.commands import Bind, EvictPods
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup, Settings
from gangsched.model.pods import Pod
from gangsched.model.quantities import freeze
from gangsched.model.queues import GangQueue
from hack.benchmark.engine.facts import GPU, RACK, ZONE, gang, node, shape
from hack.benchmark.engine.shell import START, Shell
from hack.benchmark.engine.timing import Lap

_RUNNING_SIZE = 10
_GPUS_BY_SLOT = ((1, 1, 1, 1, 1, 1, 1, 1), (2, 2, 1, 1, 1, 1), (4, 2, 1, 1), (4, 4), (8,))
_SIZES, _SIZE_WEIGHTS = (1, 2, 4, 8, 16, 64), (25, 25, 20, 15, 12, 3)
_TEAMS = 8
_BETWEEN_ENDS = 0.1


class Size(NamedTuple):
    nodes: int
    pods: int
    backlog: int


class Variant(NamedTuple):
    description: str
    is_varied: bool = True
    is_shared: bool = True
    finite: bool = True


FEW = Variant("4 shapes in gangs of 1 to 64, old enough to reserve, in one queue", is_varied=False, is_shared=False)
VARIED = Variant("600 shapes, launchers, topology and distinct run times, in one queue", is_shared=False)
SHARED = Variant("as varied, with 3 priorities in a tree of 10 queues with limits and guarantees")
SERVICES = Variant("as shared, but no pod is expected to end, so that nobody can reserve", finite=False)


class BusyCluster:
    def __init__(self, variant: Variant, size: Size) -> None:
        self.shell = Shell()
        self.started = self.evicted = 0
        self._variant, self._size = variant, size
        self._random, self._serial = random.Random(8), count()
        self._running: dict[str, Pod] = {}
        self._groups: dict[str, tuple[PodGroup, int]] = {}
        """With how many of its pods are left."""
        self._due: deque[str] = deque()
        """Pods that hold GPUs, in the order of their declared ends."""
        self.queues = self._queues() if variant.is_shared else []

    def facts(self) -> list[Fact]:
        """What the first lists hold."""
        facts: list[Fact] = [*self.queues, *map(node, range(self._size.nodes))]
        running = sorted(self._running_gangs(), key=lambda each: each[1][0].created + (each[0].settings.runtime or 0))
        for group, pods in running:
            self._running.update((pod.uid, pod) for pod in pods)
            self._due.extend(pod.uid for pod in pods if GPU in dict(pod.shape.requests))
            self._groups[group.name] = group, len(pods)
            facts += (group, *pods)
        for _ in range(self._size.backlog):
            facts += self._waiting_gang(START - self._random.randrange(7200))
        return facts

    def settle(self) -> None:
        shell = self.shell
        shell.settle()
        while shell.bound or shell.evicted:
            bound, evicted, shell.bound, shell.evicted = shell.bound, shell.evicted, [], []
            self._running.update((pod.uid, pod) for pod in bound)
            self.evicted += len(evicted)
            for pod in evicted:
                self._forget(pod)
            for _ in {pod.traits.group for pod in bound}:
                self.started += 1
                shell.put(*self._waiting_gang(shell.now))
            shell.settle()

    def end_a_pod(self) -> tuple[Lap, Lap]:
        """Returns how long it took until a bind or an eviction, and until a bind. The end of the pass is both."""
        self.shell.pass_time(_BETWEEN_ENDS)
        self.settle()
        pod, began = self._next_to_end(), Lap.start()
        self.shell.put(replace(pod, phase="Succeeded"))
        self.shell.until(Bind | EvictPods)
        acted = began.stop()
        self.shell.until(Bind)
        bound = began.stop()
        self.settle()
        self.shell.remove(pod)
        self._forget(pod)
        self.settle()
        return acted, bound

    def _next_to_end(self) -> Pod:
        """Half end in the declared order, which lets reservers start, and half early."""
        while self._due:
            if self._random.random() < 0.5:
                uid = self._due.popleft()
            else:
                uid = self._due[self._random.randrange(len(self._due))]
            if uid in self._running:
                return self._running[uid]
        return next(iter(self._running.values()))

    def _forget(self, pod: Pod) -> None:
        del self._running[pod.uid]
        group, left = self._groups.pop(pod.traits.group or "")
        if left > 1:
            self._groups[group.name] = group, left - 1
        else:
            self.shell.remove(group)

    def _queues(self) -> list[GangQueue]:
        """Each team uses an eighth of the GPUs. One is at its limit, one at its guarantee, and the others borrow."""

        def gpus(share: float) -> tuple[tuple[str, int], ...]:
            return freeze({GPU: round(share * 8 * self._size.nodes)})

        found = [GangQueue(f"org-{number}", None, gpus(0.45), gpus(0.6)) for number in range(2)]
        for team in range(_TEAMS):
            guaranteed, limit = gpus(0.125 if team == 1 else 0.1), gpus(0.2 if team else 0.125)
            found.append(GangQueue(f"team-{team}", f"org-{team % 2}", guaranteed, limit))
        return found

    def _running_gangs(self) -> Iterator[tuple[PodGroup, list[Pod]]]:
        """Each has one pod on each of 10 neighbours. One in a hundred has a low priority, and so can be preempted."""
        draw, (_, is_varied, is_shared, finite), nodes = self._random, self._variant, self._size.nodes
        per_node = max(1, self._size.pods // nodes)
        for block, first in enumerate(range(0, nodes, _RUNNING_SIZE)):
            hosts = [f"node-{number}" for number in range(first, min(first + _RUNNING_SIZE, nodes))]
            slots = _GPUS_BY_SLOT[block % len(_GPUS_BY_SLOT)]
            slots = slots if len(slots) <= per_node else (8,)
            for gpus in (*slots, *[0] * (per_node - len(slots))):
                age = draw.randrange(3600)
                runtime = age + draw.randrange(300, 4 * 3600) if is_varied and finite else None
                settings = Settings(len(hosts), None, f"team-{block % _TEAMS}" if is_shared else None, runtime)
                priority = 100 if is_shared and draw.random() > 0.01 else 0
                shapes = [shape(gpus, 8 * gpus, 64 * gpus + 1)] * len(hosts)
                yield gang(f"run-{next(self._serial)}", shapes, settings, priority, START - age, hosts, finite)

    def _waiting_gang(self, created: float) -> list[Fact]:
        draw, name = self._random, f"wait-{next(self._serial)}"
        gpus, size = draw.choice((1, 2, 4, 8)), draw.choices(_SIZES, _SIZE_WEIGHTS)[0]
        shapes, settings, priority = [shape(gpus, 8 * gpus, 64 * gpus)] * size, Settings(size), 0
        if self._variant.is_varied:
            cores, memory = gpus * draw.randrange(3, 13, 2), gpus * draw.randrange(30, 130, 10)
            shapes = [shape(gpus, cores, memory, draw.choice((None, "a", "b")))] * size
            shapes += [shape(0, 1, 2)] * (size > 1 and draw.random() < 0.2)
            required, preferred = draw.choice(((None, None), (None, None), (ZONE, (RACK,)), (RACK, None)))
            queue, runtime = f"team-{draw.randrange(_TEAMS)}", draw.uniform(60, 8 * 3600)
            finite = self._variant.finite
            settings = Settings(len(shapes), None, queue, runtime if finite else None, required, preferred)
            priority = draw.choice((0, 50, 100))
        if not self._variant.is_shared:
            settings, priority = replace(settings, queue=None), 0
        group, pods = gang(name, shapes, settings, priority, created, finite=self._variant.finite)
        self._groups[name] = group, len(pods)
        return [group, *pods]
