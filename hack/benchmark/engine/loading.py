"""What a start-up, `gangsched explain` and a burst of gangs cost the engine."""

from gangsched.engine.engine import Engine
from gangsched.model.events import Observed, TimePassed
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod, Traits
from gangsched.model.policy import Policy
from hack.benchmark.engine.facts import gang, node, shape
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import START, Shell
from hack.benchmark.engine.timing import Lap, judge, show

_SIZE = 10
_MOST_GROWTH = 1.5


def load(options: Options) -> bool:
    """Taking in 5,000 nodes with 50,000 running pods, and their first review."""
    for label, is_lone in ((f"gangs of {_SIZE}", False), ("lone pods", True)):
        facts = _running(options.of(5000), is_lone)
        engine, began = Engine(Policy()), Lap.start()
        engine.handle(TimePassed(START))
        for fact in facts:
            engine.handle(Observed(fact))
        show(f"{label}: put", began.stop())
        began = Lap.start()
        while engine.step() is not None:
            pass
        show(f"{label}: first review", began.stop())
    return True


def drain(options: Options) -> bool:
    """Gangs of 10 arrive all at once, one for each empty node, and are reviewed, decided, bound and reported."""
    small, large = _drain(options.of(1000)), _drain(options.of(5000))
    claim = f"five times the gangs and nodes cost {large / small:.2f} x the CPU per pod, at most {_MOST_GROWTH}"
    return judge(claim, large <= _MOST_GROWTH * small)


def _running(nodes: int, is_lone: bool) -> list[Fact]:
    facts: list[Fact] = [node(number) for number in range(nodes)]
    traits = Traits(finite=True)
    for number in range(nodes):
        hosts = [f"node-{(number + n) % nodes}" for n in range(_SIZE)]
        group, pods = gang(f"gang-{number}", [shape(0, 8, 64)] * _SIZE, nodes=hosts)
        lone = (Pod(p.uid, p.namespace, p.name, p.shape, traits, node=p.node, phase=p.phase) for p in pods)
        facts += lone if is_lone else (group, *pods)
    return facts


def _drain(count: int) -> float:
    shell = Shell()
    shell.put(*map(node, range(count)))
    shell.settle()
    gangs = [gang(f"gang-{number}", [shape(0, 8, 64)] * _SIZE) for number in range(count)]
    before, began = shell.engine.cpu, Lap.start()
    for group, pods in gangs:
        shell.put(group, *pods)
    shell.settle()
    if len(shell.bound) != count * _SIZE:
        raise SystemExit(f"Only {len(shell.bound)} of {count * _SIZE} pods were bound.")
    per_pod = (shell.engine.cpu - before) / len(shell.bound)
    show(f"{count:,} gangs on {count:,} nodes", began.stop(), f"{per_pod * 1e6:.0f} us of the engine's CPU per pod")
    return per_pod
