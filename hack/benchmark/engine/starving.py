"""What ten times the starving gangs cost, when each reserves in a node pool of its own."""

import gc

from msgspec.structs import replace

from gangsched.model.facts import Fact
from gangsched.model.groups import Settings
from hack.benchmark.engine.facts import gang, node, on_nodes, shape
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import START, Shell
from hack.benchmark.engine.timing import judge

_POOL = "example.com/pool"
_POOL_SIZE = 5
_MOST_GROWTH = 15


def starving(options: Options) -> bool:
    """20 and 200 starving gangs on 1,000 full nodes in 200 pools: they all reserve, and then start one by one."""
    few, worst = options.of(20), 0.0
    for declares in (True, False):
        runs = range(min(options.runs, 3))
        less, more = (min(_measure(count, 10 * few, declares) for _ in runs) for count in (few, 10 * few))
        for label, small, large in zip(("reserve", "start"), less, more, strict=True):
            what = f"{label}, start {'known' if declares else 'unknown'}"
            print(f"  {what:<24}{small:8.3f} s CPU {large:8.3f} s CPU {large / small:6.1f} x", flush=True)
            worst = max(worst, large / small)
    return judge(f"no ratio exceeds {_MOST_GROWTH}", worst <= _MOST_GROWTH)


def _measure(count: int, pools: int, declares: bool) -> tuple[float, float]:
    """The engine's CPU time, status included, until all have reserved, and from then until all have started."""
    shell, whole = Shell(), shape(8, 64, 512)
    running: list[list[Fact]] = []
    for pool in range(pools):
        hosts = [node(pool * _POOL_SIZE + number) for number in range(_POOL_SIZE)]
        shell.put(*(replace(each, labels={**each.labels, _POOL: str(pool)}) for each in hosts))
        settings = Settings(_POOL_SIZE, runtime=3600 + pool if declares else None)
        group, pods = gang(f"running-{pool}", [whole] * _POOL_SIZE, settings, nodes=[each.name for each in hosts])
        shell.put(group, *pods)
        running.append([*pods, group])
    shell.settle()
    gc.collect()

    began = shell.engine.cpu
    for pool in range(count):
        shapes = [replace(whole, nodes=on_nodes(_POOL, str(pool)))] * _POOL_SIZE
        group, pods = gang(f"starving-{pool}", shapes, created=START - 3600 + pool)
        shell.put(group, *pods)
    shell.settle()
    reserved, reservers = shell.engine.cpu, len(shell.engine._state.starving)
    for facts in running[:count]:
        shell.remove(*facts)
        shell.pass_time(0.01)
    if (reservers, len(shell.bound)) != (count, count * _POOL_SIZE):
        raise SystemExit(f"Of {count} gangs, {reservers} reserved and {len(shell.bound) // _POOL_SIZE} started.")
    return reserved - began, shell.engine.cpu - reserved
