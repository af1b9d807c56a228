"""One gang of about a thousand pods on 5,000 half-full nodes, from its last pod to the command to bind."""

import gc
from collections.abc import Callable

from msgspec.structs import replace

from gangsched.model.commands import Bind
from gangsched.model.groups import Settings
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod, Traits
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import PodTerm, Shape, Spread
from hack.benchmark.engine.facts import HOST, RACK, ZONE, gang, node, on_nodes, shape
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import Shell
from hack.benchmark.engine.timing import Lap, show_runs, timed

_Design = Callable[[str, int], tuple[list[Shape], Settings]]


def big_gang(options: Options) -> bool:
    """1,024 pods with a required zone, preferred racks and host anti-affinity, on 5,000 nodes with 40,000 pods."""

    def design(name: str, size: int) -> tuple[list[Shape], Settings]:
        apart = replace(shape(2, 16, 128), anti_affinity=(_members(name, HOST),))
        return [apart] * size, Settings(size, required=ZONE, preferred=(RACK,))

    show_runs(_time(_half_full(options), design, options, hosts=options.of(1024), zones=1))
    return True


def odd_gangs(options: Options) -> bool:
    """The same cluster, and 1,024 pods that cannot be placed in bulk."""

    def spread(name: str, size: int) -> tuple[list[Shape], Settings]:
        return [replace(shape(2, 16, 128), spread=(Spread(_members(name, ZONE)),))] * size, Settings(size)

    def varied(name: str, size: int) -> tuple[list[Shape], Settings]:
        return [shape(1, 4 + n // 256, 1 + n % 256) for n in range(size)], Settings(size)

    def pinned(name: str, size: int) -> tuple[list[Shape], Settings]:
        return [replace(shape(2, 16, 128), nodes=on_nodes(HOST, f"node-{n}")) for n in range(size)], Settings(size)

    shell, few = _half_full(options), options._replace(runs=min(options.runs, 3))
    show_runs(_time(shell, spread, few, zones=4), "over zones: ")
    show_runs(_time(shell, varied, few), "a shape each: ")
    show_runs(_time(shell, pinned, few, hosts=options.of(1024)), "a host each: ")
    return True


def _members(name: str, key: str) -> PodTerm:
    return PodTerm((Requirement("job-name", "In", (name,)),), key, frozenset(["default"]))


def _half_full(options: Options) -> Shell:
    """Each node runs 8 pods of another scheduler, which take 2 to 6 of its GPUs."""
    shell, traits = Shell(), Traits(scheduler="default-scheduler")
    for number in range(options.of(5000)):
        shell.put(host := node(number))
        for slot in range(8):
            uid, asks = f"{host.name}-{slot}", shape(int(slot < 2 + number * 7 % 5), 6, 64)
            labels = {"app": f"app-{(number + slot * 61) % 500}", "job-name": f"job-{number // 4}-{slot}"}
            shell.put(Pod(uid, "default", uid, asks, traits, labels, node=host.name, phase="Running"))
    shell.settle()
    return shell


def _time(shell: Shell, design: _Design, options: Options, hosts: int = 0, zones: int = 0) -> list[Lap]:
    """`hosts` and `zones`, if given, are how many the gang must end up in."""
    laps: list[Lap] = []
    for run in range(options.runs):
        name = f"train-{run}"
        group, pods = gang(name, *design(name, options.of(1024)))
        pods = [replace(pod, labels={**pod.labels, "rank": str(rank)}) for rank, pod in enumerate(pods)]
        shell.put(group, *pods[:-1])
        shell.settle()
        gc.collect()  # What building the cluster left is not the gang's to pay for.
        with timed(laps):
            shell.put(pods[-1])
            shell.until(Bind)
        shell.settle()

        used = {pod.node or "" for pod in shell.bound}
        domains = {each.labels[ZONE] for each in shell.all(Node) if each.name in used}
        if len(shell.bound) != len(pods) or hosts not in (0, len(used)) or zones not in (0, len(domains)):
            raise SystemExit(f"{len(shell.bound)} pods were placed, on {len(used)} nodes in {len(domains)} zones.")
        shell.bound.clear()
        shell.remove(*pods, group)
        shell.settle()
    return laps
