"""The command line. To add a benchmark, write a function that returns whether its target holds, and name it here."""

import argparse
from collections.abc import Callable
from functools import partial

from gangsched.operator.gc_tuning import collect_everything, short_pauses
from hack.benchmark.engine.backlog import backlog
from hack.benchmark.engine.big_gangs import big_gang, odd_gangs
from hack.benchmark.engine.busy_cluster import FEW, SERVICES, SHARED, VARIED
from hack.benchmark.engine.churn import churn
from hack.benchmark.engine.devices import devices_gang, devices_intake, devices_memory, devices_preemptor
from hack.benchmark.engine.evictions import hopeless, victims
from hack.benchmark.engine.hard_gangs import hard_crowd, hard_extremes, hard_steps
from hack.benchmark.engine.loading import drain, load
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.queues import queues_busy, queues_load
from hack.benchmark.engine.scaling import scaling
from hack.benchmark.engine.starving import starving

_Benchmark = Callable[[Options], bool]


def _benchmarks() -> dict[str, tuple[_Benchmark, str]]:
    found: dict[str, tuple[_Benchmark, str]] = {}
    variants = {"few": FEW, "varied": VARIED, "shared": SHARED, "services": SERVICES}
    for name, variant in variants.items():
        about = f"5,000 full nodes, 50,000 running pods and 10,000 waiting gangs: {variant.description}."
        found[f"backlog-{name}"] = partial(backlog, variant), about
    for each in (scaling, churn, load, drain, big_gang, odd_gangs, hopeless, queues_load, queues_busy):
        found[each.__name__.replace("_", "-")] = each, each.__doc__ or ""
    devices = devices_gang, devices_preemptor, devices_memory, devices_intake
    for each in (hard_crowd, hard_steps, hard_extremes, starving, *devices):
        found[each.__name__.replace("_", "-")] = each, each.__doc__ or ""
    for ground, queue in (("priority", "a"), ("reclaim", "b")):
        for per_node, size in ((1, 1), (1, 16), (8, 1), (8, 16)):
            about = f"Victims for 256 pods on 5,000 full nodes: {per_node} on each, in gangs of {size}."
            found[f"{ground}-{per_node}-{size}"] = partial(victims, per_node, size, queue), about
    return found


def main(argv: list[str]) -> int:
    """Returns 1 if a target was missed."""
    benchmarks = _benchmarks()
    parser = argparse.ArgumentParser("hack/bench engine", description="Times the engine alone, with no API server.")
    choices = f"{', '.join(benchmarks)}, or a first word such as backlog"
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {choices}; default: all")
    parser.add_argument("--runs", type=int, default=Options().runs, help="how often a single decision is repeated")
    parser.add_argument("--scale", type=float, default=1, help="a factor for the numbers of nodes, pods and gangs")
    arguments = parser.parse_args(argv)
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0.02 <= arguments.scale <= 10:
        parser.error("--scale must be between 0.02 and 10")
    names: list[str] = []
    for word in arguments.names:
        if not (meant := [name for name in benchmarks if word in (name, name.partition("-")[0])]):
            parser.error(f"no benchmark is named {word}; choose from {choices}")
        names += meant

    missed = False
    for name in names or benchmarks:
        run, about = benchmarks[name]
        print(f"{name}: {about}", flush=True)
        with short_pauses():  # As in `gangsched run`.
            missed |= not run(Options(arguments.runs, arguments.scale))
        collect_everything()
    return int(missed)
