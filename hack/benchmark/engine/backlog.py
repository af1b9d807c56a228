"""How soon a pod's end is answered over a deep backlog, and how long one call can hold up the event loop."""

from collections.abc import Sequence

from msgspec.structs import replace

from gangsched.model.facts import Fact
from gangsched.model.nodes import CORDON
from hack.benchmark.engine.busy_cluster import BusyCluster, Size, Variant
from hack.benchmark.engine.facts import gang, node, shape
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.timing import LONGEST_CALL, Lap, collections, judge, percentile, show

_ENDS = 500
_MOST_LATENCY = 0.05


def backlog(variant: Variant, options: Options) -> bool:
    with collections() as pauses:
        holds = _run(variant, options)
    if pauses:
        show("longest garbage collection", max(pauses), "counted in the call that it interrupted")
    return holds


def _run(variant: Variant, options: Options) -> bool:
    cluster = BusyCluster(variant, Size(options.of(5000), options.of(50_000), options.of(10_000)))
    shell, longest = cluster.shell, []

    def phase(label: str, began: Lap) -> None:
        name, lap = max(shell.engine.longest.items(), key=lambda pair: pair[1].cpu)
        show(label, began.stop(), f"longest call: {name}, {lap.wall * 1000:.0f} ms wall, {lap.cpu * 1000:.0f} ms CPU")
        longest.append(lap.cpu)
        shell.engine.longest.clear()

    facts, began = cluster.facts(), Lap.start()
    shell.put(*facts)
    phase("load", began)

    began = Lap.start()
    cluster.settle()
    phase("first pass", began)

    ends, began, cluster.started, cluster.evicted = [], Lap.start(), 0, 0
    for number in range(options.of(_ENDS)):
        ends.append(cluster.end_a_pod())
        if number % 100 == 0:
            shell.engine.summary()
    phase(f"{len(ends)} pods end", began)
    acted, laps = zip(*ends, strict=True)
    show("  to a bind or rest, median", percentile(laps, 0.5), f"{cluster.started} gangs started")
    show("  to a bind or rest, p90", percentile(laps, 0.9), f"{cluster.evicted} pods were evicted")
    show("  to a bind or rest, p99", percentile(laps, 0.99))
    show("  or to an eviction, p99", percentile(acted, 0.99))

    group, pods = gang("big", [shape(8, 64, 512)] * options.of(1024))
    changes: dict[str, Sequence[Fact]] = {
        "a node is cordoned": [replace(node(0), taints=(CORDON,))],
        "a node joins": [node(options.of(5000))],
        "a queue changes": [replace(queue, weight=2) for queue in cluster.queues[-1:]],
        f"a gang of {len(pods):,} arrives": [group, *pods],
    }
    for label, changed in changes.items():
        if changed:
            began = Lap.start()
            shell.put(*changed)
            cluster.settle()
            phase(label, began)

    prompt = judge("a decision follows in under 50 ms of CPU (p99)", percentile(laps, 0.99).cpu < _MOST_LATENCY)
    return judge("no call takes 250 ms of CPU", max(longest) < LONGEST_CALL) and prompt
