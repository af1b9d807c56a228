"""Puts a workload together from what the command line names."""

import difflib
from dataclasses import dataclass
from importlib.resources import files

from gangsched.manifests.files.defaults import PODS_PER_NODE
from gangsched.manifests.files.inventory import take_inventory
from gangsched.manifests.files.objects import SNAPSHOT, read_manifests
from gangsched.manifests.files.sources import STDIN, Source, read_source
from gangsched.manifests.observing.snapshots import Header
from gangsched.model.errors import UserError
from gangsched.model.nodes import Node
from gangsched.model.policy import Policy
from gangsched.model.quantities import Amounts, freeze
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue
from gangsched.simulator.csv_trace import read_csv
from gangsched.simulator.gangs import from_manifests
from gangsched.simulator.swf_trace import read_swf
from gangsched.simulator.workload import MOST_BYTES, ONE_CPU, Trace, Workload, add_trace

MOST_NODES = 20_000
MOST_QUEUES = 2_000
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
    manifests = read_manifests(inputs.filenames)
    snapshots = [each.decode(Header) for each in manifests if (each.group, each.kind) == SNAPSHOT]
    now = max((each.taken_at.timestamp() for each in snapshots), default=0)
    workload = from_manifests(take_inventory(manifests), policy, inputs.default_runtime, now)
    workload.notes += [f"The snapshot is not whole: {gap.cause}." for each in snapshots for gap in each.gaps]
    trace = _trace(inputs)
    names = (trace.name,) if trace else inputs.filenames
    workload.name = ", ".join("standard input" if name == STDIN else name for name in names)
    if not (workload.jobs or workload.skipped or (trace and (trace.records or trace.skipped))):
        raise UserError(" ".join([f"{workload.name}: it has no job to simulate.", *workload.notes]))
    if not workload.nodes():
        workload.facts += _nodes(inputs, trace)
    elif inputs.nodes or inputs.node_size:
        raise UserError("the manifests have nodes, so leave out --nodes and --node-size")
    if trace:
        add_trace(workload, trace, policy.scheduler_names[0])
    has_real_queues = bool(snapshots) or any(each.kind == "GangQueue" and each.from_cluster for each in manifests)
    _add_queues(workload, inputs, has_real_queues and not trace)
    return workload


def _add_queues(workload: Workload, inputs: Inputs, as_in_cluster: bool) -> None:
    """Where no manifest describes a queue, each that the jobs name has weight 1 and no quota."""
    described = {fact.name for fact in workload.facts if isinstance(fact, GangQueue)}
    missing = sorted({job.queue for job in workload.jobs} - described - {DEFAULT_QUEUE})
    if missing and as_in_cluster:
        workload.notes.append(f"Queues that the cluster lacks, whose gangs wait: {', '.join(missing[:5])[:200]}.")
        return
    # If other queues have manifests, a queue without one is probably a typo, unless --queue-by made up its name.
    if missing and described and not inputs.queue_by:
        nearest = difflib.get_close_matches(missing[0], described, n=1)
        cure = f"did you mean {nearest[0]!r}?" if nearest else "add its manifest"
        raise UserError(f"{workload.name}: no GangQueue is named {missing[0][:64]!r}; {cure}")
    if len(missing) > MOST_QUEUES:
        raise UserError(f"{workload.name}: its jobs name more than the limit of {MOST_QUEUES:,} queues")
    workload.facts += [GangQueue(name) for name in missing]
    if missing:
        workload.notes.append(f"Queues with no manifest, which get weight 1 and no quota: {len(missing):,}.")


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
    offered = dict(size or ONE_CPU)
    allocatable = freeze({"pods": max(PODS_PER_NODE, offered.get("cpu", 0) // 1000), **offered})
    names = (f"node-{number:0{len(str(count))}}" for number in range(1, count + 1))
    return [Node(name, allocatable, {"kubernetes.io/hostname": name}) for name in names]
