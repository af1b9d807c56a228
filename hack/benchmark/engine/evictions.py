"""A gang of 256 whole-node pods on 5,000 full nodes: the search for its victims, and its cost when there are none."""

import gc
from collections.abc import Callable
from functools import cache
from unittest.mock import patch

from msgspec.structs import replace

from gangsched.engine.decide import decide
from gangsched.engine.engine import Engine
from gangsched.manifests.dialects.coscheduling import COSCHEDULING
from gangsched.model.commands import Command, EvictPods, RehearseBinds
from gangsched.model.events import BindsRehearsed, Deleted, Observed, TimePassed
from gangsched.model.groups import OURS, PodGroup, Settings
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod, Traits
from gangsched.model.policy import Policy
from gangsched.model.quantities import freeze
from gangsched.model.queues import GangQueue
from gangsched.model.shapes import Shape
from hack.benchmark.engine.facts import GPU, HOST, MODEL, node, shape
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import START
from hack.benchmark.engine.timing import LONGEST_CALL, Lap, judge, percentile, show, timed


def victims(per_node: int, gang_size: int, queue: str, options: Options) -> bool:
    """Every run has a cluster of its own, so that each pays for cold caches."""
    first: list[Lap] = []
    longest: list[Lap] = []
    small: list[Lap] = []
    for _ in range(min(options.runs, 3)):
        engine = _full_cluster(options, per_node, gang_size, lambda gang, _: _traits(gang, "a", 1))
        gc.collect()
        with timed(first):
            _submit_urgent(engine, options, queue)
            steps = _until_eviction(engine, _urgent_size(options) * per_node, gang_size)
        longest.append(max(steps, key=lambda lap: lap.cpu))
        _settle(engine)
        with timed(small):
            engine.handle(Observed(_pod("small", 8, _traits(None, queue, 100))))
            _until_eviction(engine, per_node, gang_size)
    for label, laps in (("to the evictions", first), ("  its longest call", longest), ("then for one pod", small)):
        show(label, percentile(laps, 0.5))
    return judge("no call takes 250 ms of CPU", max(lap.cpu for lap in longest) < LONGEST_CALL)


def _until_eviction(engine: Engine, needed: int, slack: int) -> list[Lap]:
    """Returns the time of each step."""
    steps: list[Lap] = []
    commands: list[Command] | None = []
    while commands == []:
        with timed(steps):
            commands = engine.step()
        if commands and isinstance(rehearsal := commands[0], RehearseBinds):
            engine.handle(BindsRehearsed(rehearsal.id, rehearsal.gang))
            commands = []
    evicted = sum(len(each.pods) for each in commands or () if isinstance(each, EvictPods))
    if not needed <= evicted < needed + slack:
        raise SystemExit(f"{evicted} pods were evicted, where {needed} were needed.")
    return steps


def hopeless(options: Options) -> bool:
    """256 whole nodes, on 5,000 that each keep a pod of higher priority, while other pods come and go."""
    for finite, age in ((False, 0), (False, 400), (True, 400)):

        def traits(gang: str | None, number: int, finite: bool = finite) -> Traits:
            return _traits(gang, "a", 1 if number % 8 else 1000, finite)

        engine = _full_cluster(options, 8, 1, traits)
        engine.handle(Observed(Node("web", freeze({"cpu": 8000, "pods": 110}), {HOST: "web"})))
        _submit_urgent(engine, options, "a")
        _settle(engine)
        engine.handle(TimePassed(engine._state.now + age))
        _settle(engine)
        began = Lap.start()
        with patch("gangsched.engine.engine.decide", wraps=decide) as counted:
            for number in range(options.of(100)):
                web = Pod(f"web-{number}", "default", "web", Shape(freeze({"cpu": 1})), Traits("other"), node="web")
                # To a gang that has reserved, the pods on its nodes do matter.
                low = _pod(f"pod-{8 * number + 1}", 1, traits(None, 1), f"node-{number}")
                for pod in (web,) if finite else (web, low):
                    for fact in (pod, replace(pod, deleted=engine._state.now + 30)):
                        engine.handle(Observed(fact))
                        _settle(engine)
                    engine.handle(Deleted(pod))
                    _settle(engine)
        count = sum(call.args[1].key.name == "urgent" for call in counted.call_args_list)
        label = f"{age} s old, {'with' if engine._state.starving else 'without'} a reservation"
        show(label, began.stop(), f"{count} decisions")
    return True


def _settle(engine: Engine) -> None:
    while engine.step() is not None:
        pass


def _pod(name: str, gpus: int, traits: Traits, host: str | None = None) -> Pod:
    asks = shape(gpus, 8 * gpus, 64 * gpus, "a")
    return Pod(name, "default", name, asks, traits, node=host, phase="Running" if host else "Pending")


@cache
def _traits(gang: str | None, queue: str, priority: int, finite: bool = True) -> Traits:
    dialect = COSCHEDULING if gang else OURS
    return Traits(group=gang, dialect=dialect, settings=Settings(queue=queue), priority=priority, finite=finite)


def _full_cluster(
    options: Options, per_node: int, gang_size: int, traits: Callable[[str | None, int], Traits]
) -> Engine:
    """Every GPU is taken. Queues a and b are guaranteed half each. A gang's pods lie side by side."""
    engine, nodes = Engine(Policy()), options.of(5000)
    engine.handle(TimePassed(START))
    for name in "ab":
        engine.handle(Observed(GangQueue(name, guaranteed=freeze({GPU: 4 * nodes}))))
    for host in map(node, range(nodes)):
        engine.handle(Observed(replace(host, labels={HOST: host.name, MODEL: "a"})))
    for number in range(nodes * per_node):
        gang = f"low-{number // gang_size}" if gang_size > 1 else None
        if gang and number % gang_size == 0:
            engine.handle(Observed(PodGroup("default", gang, gang, settings=Settings(gang_size))))
        pod = _pod(f"pod-{number}", 8 // per_node, traits(gang, number), f"node-{number // per_node}")
        since = START - 10_000 + number // gang_size * 7919 % 9973
        engine.handle(Observed(replace(pod, created=START - 100_000 + number // gang_size, bound_at=since)))
    _settle(engine)
    return engine


def _submit_urgent(engine: Engine, options: Options, queue: str) -> None:
    engine.handle(Observed(PodGroup("default", "urgent", "urgent", settings=Settings(_urgent_size(options)))))
    for rank in range(_urgent_size(options)):
        engine.handle(Observed(_pod(f"urgent-{rank}", 8, _traits("urgent", queue, 100))))


def _urgent_size(options: Options) -> int:
    """Whole gangs of victims make exactly this much room."""
    return 16 * options.of(16)
