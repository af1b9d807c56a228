"""Whether memory stays flat while everything comes and goes under names that are never used again."""

import random
from collections import deque

from msgspec.structs import replace

from gangsched.model.facts import Fact
from gangsched.model.groups import Settings
from gangsched.model.pods import Controller
from gangsched.model.quantities import freeze
from gangsched.model.queues import GangQueue
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, PodTerm, Shape
from gangsched.model.workloads import Workload
from hack.benchmark.engine.facts import GI, GPU, HOST, gang, node
from hack.benchmark.engine.memory import footprint
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import Shell
from hack.benchmark.engine.timing import Lap, judge, show

_NODES, _SIZE, _GANGS_ALIVE, _GANGS_PER_QUEUE, _GANGS_PER_NODE = 100, 10, 50, 25, 5
_SAMPLES = 10
_MOST_GROWTH = 1.1


def churn(options: Options) -> bool:
    """100,000 pods pass through 100 changing nodes, with unique names, labels, shapes, queues and controllers."""
    shell, draw, gangs = Shell(), random.Random(8), max(options.of(100_000) // _SIZE, _SAMPLES)
    nodes, sizes, bound, evicted = deque(map(node, range(_NODES))), [], 0, 0
    alive: deque[list[Fact]] = deque()
    shell.put(*nodes)
    began = Lap.start()
    for number in range(gangs):
        if number % _GANGS_PER_NODE == 0:
            fresh = node(_NODES + number)
            offers = freeze({**dict(fresh.allocatable), f"example.com/offered-{number}": 1})
            nodes.append(replace(fresh, allocatable=offers, labels={**fresh.labels, f"batch-{number}": "yes"}))
            shell.put(nodes[-1])
            shell.remove(nodes.popleft())
        alive.append(_workload(number, shell.now, draw))
        shell.put(*alive[-1])
        if len(alive) > _GANGS_ALIVE:
            shell.remove(*alive.popleft())
        shell.pass_time(10)
        bound, evicted, shell.bound, shell.evicted = bound + len(shell.bound), evicted + len(shell.evicted), [], []
        if (number + 1) % (gangs // _SAMPLES) == 0:
            sizes.append(footprint(shell.engine))
    show(f"{gangs * _SIZE:,} pods", began.stop(), f"{bound:,} were bound, and {evicted:,} evicted")
    print("  MiB after each tenth:", *(f"{size / 2**20:.2f}" for size in sizes))
    growth = max(sizes[_SAMPLES // 2 :]) / max(sizes[: _SAMPLES // 2])
    return judge(f"the second half peaks at {growth:.2f} x the first, at most {_MOST_GROWTH}", growth <= _MOST_GROWTH)


def _workload(number: int, now: float, draw: random.Random) -> list[Fact]:
    """A queue arrives with its first gang and leaves with it, so the others outlive it."""
    name, queue = f"job-{number}", f"queue-{number // _GANGS_PER_QUEUE}"
    apart = PodTerm((Requirement(f"own-{number}", "Exists"),), HOST, frozenset(["default"]))
    requests = freeze({"cpu": 1000 + number, "memory": GI + number, GPU: draw.choice((1, 2, 4)), "pods": 1})
    nodes = NodeFilter((Requirement(HOST, "NotIn", (name,)),))
    shapes = [Shape(requests, nodes, anti_affinity=(apart,) * (number % 10 == 0))] * _SIZE
    settings = Settings(_SIZE, queue=queue, runtime=600 + number % 100)
    group, pods = gang(name, shapes, settings, priority=number + 100 * (number % 10 == 5), created=now)
    traits = replace(pods[0].traits, controller=Controller("TrainJob", name, name))
    members = [replace(pod, traits=traits, labels={f"own-{number}": pod.name}) for pod in pods]
    queues = [GangQueue(queue, limit=freeze({GPU: 600}), uid=queue)] * (number % _GANGS_PER_QUEUE == 0)
    return [*queues, Workload(f"other-{name}", "default", "Job", name), group, *members]
