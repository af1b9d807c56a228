"""What ten times the nodes, the running pods or the backlog costs, each alone."""

import gc
from typing import NamedTuple

from hack.benchmark.engine.busy_cluster import SHARED, BusyCluster, Size
from hack.benchmark.engine.memory import footprint
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.timing import judge

_ENDS = 100
_MOST_GROWTH = 12


class _Costs(NamedTuple):
    load: float
    first_pass: float
    churn: float
    memory: float


def scaling(options: Options) -> bool:
    """Ten times the nodes, the pods or the backlog of `backlog-shared`, from 500 nodes, 5,000 pods and 1,000 gangs."""
    base = Size(options.of(500), options.of(5000), options.of(1000))
    least, worst = _measure(base, options), 0.0
    print(f"  {'':<14}{'load':>18}{'first pass':>18}{'churn':>18}{'memory':>18}")
    print(
        f"  {'base':<14}" + "".join(f"{cost:12.2f} s CPU" for cost in least[:3]) + f"{least.memory / 2**20:14.1f} MiB"
    )
    for name, value in base._asdict().items():
        ratios = [
            more / less
            for more, less in zip(_measure(base._replace(**{name: 10 * value}), options), least, strict=True)
        ]
        print(f"  {f'10 x {name}':<14}" + "".join(f"{ratio:16.1f} x" for ratio in ratios), flush=True)
        worst = max(worst, *ratios)
    return judge(f"no ratio exceeds {_MOST_GROWTH}", worst <= _MOST_GROWTH)


def _measure(size: Size, options: Options) -> _Costs:
    gc.collect()
    cluster = BusyCluster(SHARED, size)
    shell = cluster.shell
    shell.put(*cluster.facts())
    loaded = shell.engine.cpu
    cluster.settle()
    passed = shell.engine.cpu
    for _ in range(options.of(_ENDS)):
        cluster.end_a_pod()
    return _Costs(loaded, passed - loaded, shell.engine.cpu - passed, footprint(shell.engine))
