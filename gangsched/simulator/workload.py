"""What there is to simulate: a cluster, and the jobs that come to it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.manifests.files.sources import MIB
from gangsched.model import workloads
from gangsched.model.context import Namespace
from gangsched.model.devices import DeviceClass, ResourceSlice
from gangsched.model.errors import UserError
from gangsched.model.events import Observed
from gangsched.model.facts import Fact
from gangsched.model.groups import MAX_MEMBERS, PodGroup, Settings
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod, Traits
from gangsched.model.policy import Policy
from gangsched.model.quantities import Amounts, Tally, add, total
from gangsched.model.queues import DEFAULT_QUEUE, GangQueue
from gangsched.model.shapes import Shape
from gangsched.model.views import EngineView

MOST_BYTES = 64 * MIB
MOST_JOBS = 500_000
MOST_PODS = 10_000_000
FOREVER = float("inf")
ONE_CPU = (("cpu", 1000),)

Runtimes = Literal["declared", "none", "exact"]


class Job(Struct, frozen=True):
    """One gang. Its times count in seconds from the start of the simulation."""

    name: str
    submit: float
    runtime: float
    """How long it truly runs, which the engine is never told."""
    members: tuple[tuple[Pod, int], ...]
    """Pods, each with the number of its copies. One that has a node runs there from the start."""
    queue: str = DEFAULT_QUEUE
    group: PodGroup | None = None
    done: float = 0
    """How long it has run before the start."""
    owners: tuple[workloads.Workload, ...] = ()
    """The controllers of its pods. They come with their first gang, and go with their last."""

    @property
    def size(self) -> int:
        return sum(count for _, count in self.members)

    @property
    def shared(self) -> tuple[PodGroup | workloads.Workload, ...]:
        """The objects beside its pods, which other jobs may have too."""
        return (*self.owners, self.group) if self.group else self.owners


@dataclass
class Workload:
    name: str = ""
    facts: list[Fact] = field(default_factory=list)
    """What is there throughout: nodes, queues, priority classes and other schedulers' pods."""
    jobs: list[Job] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """How many jobs cannot run, by cause."""
    notes: list[str] = field(default_factory=list)
    """Notes for the user on what was assumed or skipped while reading the input."""
    epoch: float = 1_000_000_000
    """What the engine's clock shows at the start."""

    def nodes(self) -> list[Node]:
        return [fact for fact in self.facts if isinstance(fact, Node)]

    def capacity(self) -> Tally:
        """What the nodes offer, with each device counted once, however many of them reach it."""
        if not any(isinstance(fact, DeviceClass) for fact in self.facts):
            return total(node.allocatable for node in self.nodes())
        view = _view_of(self, Node, DeviceClass, ResourceSlice)
        tally = total(node.allocatable for node in view.nodes)
        add(tally, ((each.resource, each.count * (len(each.nodes) - 1)) for each in view.common_devices), -1)
        return tally


class TraceJob(Struct, frozen=True):
    """A job as a trace or a CSV file gives it: a number of equal members, which all start together."""

    name: str
    submit: float
    runtime: float
    size: int
    requests: Amounts
    """What each member requests. Empty means a whole node."""
    limit: float | None = None
    queue: str = DEFAULT_QUEUE
    priority: int = 0


@dataclass
class Trace:
    name: str
    records: list[TraceJob] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    processors: int | None = None
    """The size of the cluster on which the trace was recorded, if the trace gives it."""


def add_trace(workload: Workload, trace: Trace, scheduler: str) -> None:
    """Add the trace's jobs, shifted in time so that the first is submitted at the start."""
    workload.skipped += trace.skipped
    workload.notes += trace.notes
    capacity, shapes = workload.capacity(), dict[Amounts, Shape]()
    first = min((record.submit for record in trace.records), default=0)
    home = _view_of(workload, GangQueue, Namespace).home("default")
    for number, record in enumerate(trace.records):
        if (shape := shapes.get(record.requests)) is None:
            requests = record.requests or _whole_node(workload, trace)
            shape = shapes[record.requests] = Shape(tuple(sorted((*requests, ("pods", 1)))))
        if any(amount * record.size > capacity.get(name, 0) for name, amount in shape.requests):
            workload.skipped["larger than the cluster"] += 1
        elif record.size > MAX_MEMBERS:
            workload.skipped[f"more than {MAX_MEMBERS:,} members"] += 1
        else:
            # The engine orders gangs of one age by name, so these names keep the order of the file.
            gang = f"job-{number:06}"
            queue = None if record.queue == DEFAULT_QUEUE else record.queue
            settings = Settings(min_member=record.size, runtime=record.limit, queue=queue)
            traits = Traits(scheduler, gang, settings=settings, priority=record.priority, finite=True, grace=0)
            members = ((Pod(gang, "default", "member", shape, traits), record.size),)
            workload.jobs.append(Job(record.name, record.submit - first, record.runtime, members, queue or home))
    if sum(job.size for job in workload.jobs) > MOST_PODS:
        raise UserError(f"{trace.name}: its jobs have more than the limit of {MOST_PODS:,} members in all")


def with_declared_runtime(job: Job, runtimes: Runtimes) -> Job:
    """The job as it would be if its owner declared no run time, or the true one."""
    if runtimes == "declared":
        return job
    runtime = max(job.runtime, 1) if runtimes == "exact" and job.runtime != FOREVER else None

    def declare(pod: Pod) -> Pod:
        settings = replace(pod.traits.settings, runtime=runtime)
        return replace(pod, traits=replace(pod.traits, settings=settings, deadline=None))

    group = job.group and replace(job.group, settings=replace(job.group.settings, runtime=runtime))
    owners = tuple(replace(each, settings=replace(each.settings, runtime=None)) for each in job.owners)
    return replace(job, members=tuple((declare(pod), count) for pod, count in job.members), group=group, owners=owners)


def requests_of(shapes: list[Shape]) -> Tally:
    tally: Tally = {}
    for shape, alike in groupby(shapes):
        add(tally, shape.requests, len(list(alike)))
    return tally


def _view_of(workload: Workload, *kinds: type[Fact]) -> EngineView:
    engine = Engine(Policy())
    for fact in workload.facts:
        if isinstance(fact, kinds):
            engine.handle(Observed(fact))
    return engine.view()


def _whole_node(workload: Workload, trace: Trace) -> Amounts:
    sizes = {tuple(pair for pair in node.allocatable if pair[0] != "pods") for node in workload.nodes()}
    if len(sizes) > 1:
        cause = "a job that names no cpu, memory or gpu takes whole nodes, but the nodes differ in size"
        raise UserError(f"{trace.name}: {cause}; give each job one of those columns")
    return sizes.pop()
