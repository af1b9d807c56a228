"""A log of jobs as its reader gives it, before it meets any nodes."""

from dataclasses import dataclass, field

from msgspec import Struct

from gangsched.manifests.files.sources import MIB
from gangsched.model.errors import UserError
from gangsched.model.quantities import Amounts
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.simulator.workload import Skipped

MOST_BYTES = 64 * MIB
MOST_JOBS = 500_000
GPU = "nvidia.com/gpu"
ONE_CPU = (("cpu", 1000),)


class Part(Struct, frozen=True):
    """Members that are alike. If they ask for nothing, each takes a whole node."""

    size: int | None
    """None means as few as the nodes allow."""
    each: Amounts = ()
    total: Amounts = ()
    """What they ask for between them, beside what each does."""
    flavors: tuple[str, ...] = ()
    """The models of GPU that will do, in the log's words. Empty means any."""


class TraceJob(Struct, frozen=True):
    """One gang. Only a heterogeneous job of Slurm's has several parts."""

    name: str
    submit: float
    runtime: float
    parts: tuple[Part, ...]
    limit: float | None = None
    queue: str = DEFAULT_QUEUE
    priority: int = 0
    checkpoint: float | None = None
    user: str | None = None


@dataclass
class Trace:
    name: str
    records: list[TraceJob] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    processors: int | None = None
    """The size of the cluster on which the trace was recorded, if the trace gives it."""
    origin: float | None = None
    """The date from which its times count, if it states one. That is 0 if they are dates themselves."""
    incidental: frozenset[str] = frozenset()
    """The resources that the log states for every job, wanted or not. They count only if the nodes have them."""
    derives_queues: bool = False
    """Whether its queues are users, accounts or the like, so that one without a manifest is no typo."""
    cut_queues: set[str] = field(default_factory=set)
    """The queues of whose names the log has only the beginning."""
    unknown: dict[str, UserError] = field(default_factory=dict)
    """The resources that the log has lost for some job. Each is an error only if the nodes have it."""

    def add(self, found: TraceJob | Skipped) -> None:
        if isinstance(found, TraceJob):
            self.records.append(found)
        else:
            self.skipped.append(found)
