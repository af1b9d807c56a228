"""Puts a workload together from what the command line names."""

from dataclasses import dataclass
from importlib.resources import files

from gangsched.explain.scheduler import Basis, basis_of
from gangsched.manifests.files.inventory import take_inventory
from gangsched.manifests.files.objects import SNAPSHOT, Manifest, read_manifests
from gangsched.manifests.files.sources import STDIN, Source, read_source
from gangsched.manifests.observing.kinds import SCHEDULER_KIND, CustomManifest
from gangsched.manifests.observing.observed_objects import Capture, assemble, read_object
from gangsched.manifests.observing.snapshots import Header
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.simulator.clock import set_clock
from gangsched.simulator.csv_trace import read_csv
from gangsched.simulator.gangs import from_manifests
from gangsched.simulator.nodes import NodeSize, make_nodes
from gangsched.simulator.queues import add_queues, regroup
from gangsched.simulator.sacct_table import is_sacct
from gangsched.simulator.sacct_trace import read_sacct
from gangsched.simulator.swf_trace import read_swf
from gangsched.simulator.trace import GPU, MOST_BYTES, ONE_CPU, Trace
from gangsched.simulator.trace_jobs import add_trace
from gangsched.simulator.workload import Workload

MOST_NODES = 20_000
_SAMPLE_NODES, _SAMPLE_NODE = 16, NodeSize(((GPU, 8),))


@dataclass(frozen=True)
class Inputs:
    swf: str | None = None
    csv: str | None = None
    sacct: str | None = None
    filenames: tuple[str, ...] = ()
    nodes: tuple[int, ...] = ()
    node_size: tuple[NodeSize, ...] = ()
    """With `nodes`, one for each kind of node."""
    queue_by: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8-sig"
    default_runtime: float | None = None

    @property
    def is_sample(self) -> bool:
        return not (self.swf or self.csv or self.sacct or self.filenames)


def load(inputs: Inputs, flags: Policy) -> Workload:
    manifests = read_manifests(inputs.filenames)
    snapshots = [each.decode(Header) for each in manifests if (each.group, each.kind) == SNAPSHOT]
    now = max((each.taken_at.timestamp() for each in snapshots), default=0)
    basis = _basis(manifests, snapshots, flags)
    policy = basis.policy
    workload = from_manifests(take_inventory(manifests), policy, inputs.default_runtime, now)
    workload.policy, workload.holdings = policy, basis.holdings
    if settings := basis.entry.settings:
        real = " ".join(f"--{flag}={value}" for flag, value in settings.items())
        workload.notes.append(f"Unless flags say otherwise, the settings are the scheduler's: {real}.")
    workload.notes += [f"The snapshot is not whole: {gap.cause}." for each in snapshots for gap in each.gaps]
    trace = _trace(inputs)
    set_clock(workload, trace)
    names = (trace.name,) if trace else inputs.filenames
    workload.name = ", ".join("standard input" if name == STDIN else name for name in names)
    if not (workload.jobs or workload.skipped or (trace and (trace.records or trace.skipped))):
        raise UserError(" ".join([f"{workload.name}: it has no job to simulate.", *workload.notes]))
    if not workload.nodes():
        workload.facts += make_nodes(_node_kinds(inputs, trace), policy.flavor_label)
    elif inputs.nodes or inputs.node_size:
        raise UserError("the manifests have nodes, so leave out --nodes and --node-size")
    if trace:
        add_trace(workload, trace, policy)
    elif inputs.queue_by:
        regroup(workload, inputs.queue_by)
    has_real_queues = bool(snapshots) or any(each.kind == "GangQueue" and each.from_cluster for each in manifests)
    are_derived = trace.derives_queues if trace else bool(inputs.queue_by)
    add_queues(workload, has_real_queues and not (trace or are_derived), are_derived)
    return workload


def _basis(manifests: list[Manifest], snapshots: list[Header], flags: Policy) -> Basis:
    heartbeats = max(snapshots, key=lambda each: each.taken_at).heartbeats if snapshots else None
    ours = (each for each in manifests if (each.group, each.kind) == (SCHEDULER_KIND.group, SCHEDULER_KIND.name))
    objects = [read_object(SCHEDULER_KIND, each.decode(CustomManifest)) for each in ours]
    return basis_of(assemble(Capture(0, objects, heartbeats=heartbeats)), flags)


def _trace(inputs: Inputs) -> Trace | None:
    if inputs.swf:
        return read_swf(read_source(inputs.swf, MOST_BYTES, inputs.encoding), inputs.queue_by)
    if path := inputs.csv or inputs.sacct:
        source = read_source(path, MOST_BYTES, inputs.encoding)
        read = read_sacct if inputs.sacct or is_sacct(source) else read_csv
        return read(source, inputs.date_format, inputs.queue_by)
    if inputs.is_sample:
        return read_csv(Source("the sample workload", files(__package__).joinpath("sample.csv").read_text("utf-8")))
    return None


def _node_kinds(inputs: Inputs, trace: Trace | None) -> list[tuple[int, NodeSize]]:
    counts, sizes = inputs.nodes, inputs.node_size
    if inputs.is_sample:
        counts, sizes = counts or (_SAMPLE_NODES,), sizes or (_SAMPLE_NODE,)
    elif trace and trace.processors and not sizes:
        counts = counts or (trace.processors,)
    if not counts:
        raise UserError("there are no nodes; give --nodes, or manifests of nodes with -f")
    if sum(counts) > MOST_NODES:
        raise UserError(
            f"{sum(counts):,} nodes are more than the limit of {MOST_NODES:,}; give fewer, with --node-size"
        )
    if not (sizes or inputs.swf) and (
        trace is None or any(part.each or part.total for record in trace.records for part in record.parts)
    ):
        raise UserError(
            "the jobs ask for resources, so say what a node has, as in --node-size cpu=64,memory=512Gi,gpu=8"
        )
    return list(zip(counts, sizes or (NodeSize(ONE_CPU),), strict=True))
