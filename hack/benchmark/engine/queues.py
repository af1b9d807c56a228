"""What ten times the queues cost: to load, and when a pod ends while every queue has gangs waiting."""

import gc
import statistics
from collections.abc import Callable
from functools import partial

from gangsched.model.context import Namespace
from gangsched.model.facts import Fact
from gangsched.model.groups import Settings
from gangsched.model.pods import Pod, Traits
from gangsched.model.queues import GangQueue
from gangsched.model.selectors import Requirement
from hack.benchmark.engine.facts import GPU, gang, node, shape
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import START, Shell
from hack.benchmark.engine.timing import judge

_MOST_GROWTH = 15
_DEPARTMENTS = 10


def queues_load(options: Options) -> bool:
    """Loading 200 and 2,000 queues that each select a namespace with one pod; 500 and 5,000 in a chain or a cycle."""
    return all(
        [
            _compare("teams", options.of(200), partial(_load, _teams, options)),
            _compare("one chain", options.of(500), partial(_load, _chain, options)),
            _compare("one cycle", options.of(500), partial(_load, _cycle, options)),
        ]
    )


def queues_busy(options: Options) -> bool:
    """One pod's end with 30 and 300 queues. Each has a full node, and a gang that waits for more than is freed."""
    variants = {"no guarantees": 0, "guarantees used up": 8, "guarantees to spare": 16}
    held = [_compare(name, options.of(30), partial(_end, gpus, options)) for name, gpus in variants.items()]
    return all(held)


def _compare(label: str, count: int, cost: Callable[[int], float]) -> bool:
    few, many = cost(count), cost(10 * count)
    figures = f"{count:,} queues take {few * 1000:.1f} ms of CPU, and {10 * count:,} take {many * 1000:.1f} ms"
    return judge(f"{label}: {figures}: {many / few:.1f} x, at most {_MOST_GROWTH}", many <= _MOST_GROWTH * few)


def _teams(count: int) -> list[Fact]:
    facts: list[Fact] = [node(0), *(GangQueue(f"department-{number}") for number in range(_DEPARTMENTS))]
    for number in range(count):
        name, parent = f"team-{number}", f"department-{number % _DEPARTMENTS}"
        facts += [
            Namespace(name, {"team": name}),
            GangQueue(name, parent, ((GPU, 8),), namespace_selector=(Requirement("team", "In", (name,)),)),
            Pod(name, name, name, shape(0, 0, 1), Traits(), node="node-0", phase="Running"),
        ]
    return facts


def _chain(count: int) -> list[Fact]:
    return [GangQueue(f"queue-{number}", f"queue-{number - 1}" if number else None) for number in range(count)]


def _cycle(count: int) -> list[Fact]:
    return [GangQueue(f"queue-{number}", f"queue-{(number + 1) % count}") for number in range(count)]


def _load(make: Callable[[int], list[Fact]], options: Options, count: int) -> float:
    facts, costs = make(count), []
    for _ in range(min(options.runs, 3)):
        gc.collect()
        shell = Shell()
        shell.put(*facts)
        shell.settle()
        costs.append(shell.engine.cpu)
    return statistics.median(costs)


def _end(guaranteed: int, options: Options, count: int) -> float:
    shell, running = Shell(), []
    for number in range(count):
        name = f"queue-{number}"
        shell.put(node(number), GangQueue(name, guaranteed=((GPU, guaranteed),) if guaranteed else ()))
        group, pods = gang(
            f"runs-{number}", [shape(1, 1, 1)] * 8, Settings(1, queue=name), nodes=[f"node-{number}"] * 8
        )
        shell.put(group, *pods)
        running.append(pods[-1])
        group, pods = gang(
            f"waits-{number}", [shape(4, 1, 1)] * 2, Settings(2, queue=name), created=START + number / 1e3
        )
        shell.put(group, *pods)
    shell.settle()
    costs = []
    for pod in running[: options.runs]:
        before = shell.engine.cpu
        shell.remove(pod)
        shell.settle()
        costs.append(shell.engine.cpu - before)
    return statistics.median(costs)
