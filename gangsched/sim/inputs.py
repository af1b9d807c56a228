"""Puts a workload together from what the command line names."""

from dataclasses import dataclass
from importlib.resources import files

from gangsched.manifests.files import read_manifests
from gangsched.manifests.inventory import take_inventory
from gangsched.manifests.sources import STDIN, Source, read_source
from gangsched.model.errors import UserError
from gangsched.model.nodes import Node
from gangsched.model.policy import Policy
from gangsched.model.quantities import Amounts, freeze
from gangsched.sim.gangs import from_manifests
from gangsched.sim.spreadsheet import read_csv
from gangsched.sim.swf import read_swf
from gangsched.sim.workload import MOST_BYTES, Trace, Workload, add_trace

MOST_NODES = 20_000
_PODS_PER_NODE = 110
_ONE_CPU = (("cpu", 1000),)
_SAMPLE_NODES, _SAMPLE_NODE = 16, (("nvidia.com/gpu", 8),)


@dataclass(frozen=True)
class Inputs:
    swf: str | None = None
    csv: str | None = None
    filenames: tuple[str, ...] = ()
    nodes: int | None = None
    node_size: Amounts | None = None
    queue_by: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8-sig"
    default_runtime: float | None = None

    @property
    def is_sample(self) -> bool:
        return not (self.swf or self.csv or self.filenames)


def load(inputs: Inputs, policy: Policy) -> Workload:
    workload = from_manifests(take_inventory(read_manifests(inputs.filenames)), policy, inputs.default_runtime)
    trace = _trace(inputs)
    names = (trace.name,) if trace else inputs.filenames
    workload.name = ", ".join("standard input" if name == STDIN else name for name in names)
    if not workload.nodes():
        workload.facts += _nodes(inputs, trace)
    elif inputs.nodes or inputs.node_size:
        raise UserError("the manifests have nodes, so leave out --nodes and --node-size")
    if trace:
        add_trace(workload, trace, policy.scheduler_names[0])
    if not workload.jobs and not workload.skipped:
        raise UserError(" ".join([f"{workload.name}: it has no job to simulate.", *workload.notes]))
    return workload


def _trace(inputs: Inputs) -> Trace | None:
    if inputs.swf:
        return read_swf(read_source(inputs.swf, MOST_BYTES, inputs.encoding), inputs.queue_by)
    if inputs.csv:
        return read_csv(read_source(inputs.csv, MOST_BYTES, inputs.encoding), inputs.date_format)
    if inputs.is_sample:
        return read_csv(Source("the sample workload", files(__package__).joinpath("sample.csv").read_text("utf-8")))
    return None


def _nodes(inputs: Inputs, trace: Trace | None) -> list[Node]:
    count, size = inputs.nodes, inputs.node_size
    if inputs.is_sample:
        count, size = count or _SAMPLE_NODES, size or _SAMPLE_NODE
    elif trace and not size:
        count = count or trace.processors
    if not count:
        raise UserError("there are no nodes; give --nodes, or manifests of nodes with -f")
    if count > MOST_NODES:
        raise UserError(f"{count:,} nodes are more than the limit of {MOST_NODES:,}; give fewer, with --node-size")
    if not size and not inputs.swf and (trace is None or any(record.requests for record in trace.records)):
        raise UserError(
            "the jobs ask for resources, so say what a node has, as in --node-size cpu=64,memory=512Gi,gpu=8"
        )
    offered = dict(size or _ONE_CPU)
    allocatable = freeze({"pods": max(_PODS_PER_NODE, offered.get("cpu", 0) // 1000), **offered})
    names = (f"node-{number:0{len(str(count))}}" for number in range(1, count + 1))
    return [Node(name, allocatable, {"kubernetes.io/hostname": name}) for name in names]
