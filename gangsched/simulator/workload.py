"""What there is to simulate: a cluster, and the jobs that come to it."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.model import workloads
from gangsched.model.devices import DeviceClass, ResourceSlice
from gangsched.model.events import Observed
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.published import Holdings
from gangsched.model.quantities import Tally, add, total
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.shapes import Shape
from gangsched.model.views import EngineView

EPOCH = 1_000_000_000
FOREVER = float("inf")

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
    checkpoint: float | None = None
    """How much work lies between two of its checkpoints."""

    @property
    def size(self) -> int:
        return sum(count for _, count in self.members)

    @property
    def shared(self) -> tuple[PodGroup | workloads.Workload, ...]:
        """The objects beside its pods, which other jobs may have too."""
        return (*self.owners, self.group) if self.group else self.owners


class Skipped(Struct, frozen=True):
    """A job of the input that cannot be simulated."""

    cause: str
    name: str
    queue: str | None
    """None if it is not ours to queue."""
    count: int = 1
    """The tasks of an array share one name."""


@dataclass
class Workload:
    name: str = ""
    facts: list[Fact] = field(default_factory=list)
    """What is there throughout: nodes, queues, priority classes and other schedulers' pods."""
    jobs: list[Job] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Notes for the user on what was assumed or skipped while reading the input."""
    epoch: float = EPOCH
    """What the engine's clock shows at the start."""
    date: float | None = None
    """The date of the start, if the input has dates."""
    policy: Policy = field(default_factory=Policy)
    """That of the scheduler in a snapshot, as far as no flag says otherwise."""
    holdings: Holdings | None = None
    """What that scheduler held. A replay under the same policy starts from it."""

    def nodes(self) -> list[Node]:
        return [fact for fact in self.facts if isinstance(fact, Node)]

    def view_of(self, *kinds: type[Fact]) -> EngineView:
        """What an engine makes of the facts of these kinds."""
        engine = Engine(Policy())
        for fact in self.facts:
            if isinstance(fact, kinds):
                engine.handle(Observed(fact))
        return engine.view()

    def capacity(self) -> Tally:
        """What the nodes offer, with each device counted once, however many of them reach it."""
        if not any(isinstance(fact, DeviceClass) for fact in self.facts):
            return total(node.allocatable for node in self.nodes())
        view = self.view_of(Node, DeviceClass, ResourceSlice)
        tally = total(node.allocatable for node in view.nodes)
        add(tally, ((each.resource, each.count * (len(each.nodes) - 1)) for each in view.common_devices), -1)
        return tally


def with_declared_runtime(job: Job, runtimes: Runtimes) -> Job:
    """The job as it would be if its owner declared no run time, or the true one."""
    if runtimes == "declared":
        return job
    runtime = max(job.runtime, 1) if runtimes == "exact" and job.runtime != FOREVER else None
    members = tuple((replace(pod, traits=replace(pod.traits, deadline=None)), count) for pod, count in job.members)
    return with_settings(replace(job, members=members), runtime=runtime)


def with_checkpoint(job: Job, interval: float | None) -> Job:
    """The job as it would be if it checkpointed so often, or with 0 never. None leaves it as it is."""
    if interval is None:
        return job
    return with_settings(replace(job, checkpoint=interval or None), interruptible=True if interval else None)


def with_settings(job: Job, **changes: Any) -> Job:
    """Its pods and its PodGroup get these settings, and its workloads, which other jobs may share, lose theirs."""
    members = tuple(
        (replace(pod, traits=replace(pod.traits, settings=replace(pod.traits.settings, **changes))), count)
        for pod, count in job.members
    )
    group = job.group and replace(job.group, settings=replace(job.group.settings, **changes))
    owners = tuple(replace(each, settings=replace(each.settings, **dict.fromkeys(changes))) for each in job.owners)
    return replace(job, members=members, group=group, owners=owners)


def requests_of(shapes: list[Shape]) -> Tally:
    tally: Tally = {}
    for shape, alike in groupby(shapes):
        add(tally, shape.requests, len(list(alike)))
    return tally
