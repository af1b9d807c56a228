"""A cluster as it was seen at one time, through its API or in a file."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from gangsched.manifests.files.objects import Manifest
from gangsched.model.facts import Fact
from gangsched.model.published import Published
from gangsched.model.queues import QueueReport

UPDATES = "updates"
"""A `MissingKind` with this in place of a plural says that the whole observation may be out of date."""


class RecordedStatus(Struct, frozen=True):
    """What a running scheduler last wrote in the status of one of our PodGroups."""

    phase: str = ""
    reason: str = ""
    message: str = ""
    queue: str | None = None
    members: int = 0
    scheduled: int = 0
    estimated_start: float | None = None
    guessed_start: float | None = None


class Heartbeat(Struct, frozen=True, rename="camel", omit_defaults=True):
    """What a scheduler's Lease says."""

    state: Literal["Renewed", "Lapsed", "Foreign", "Unseen"]
    """`Foreign` means that it is renewed by a process which publishes nothing."""
    last_seen: Annotated[float, Meta(ge=0, le=1e11)] | None = None
    """When one that has lapsed was last written."""
    cause: str = ""
    """Why it is unseen."""


class MissingKind(NamedTuple):
    """A kind of object that could not be seen in full."""

    plural: str
    """Such as "nodes" or "podgroups.gangsched.io"."""
    cause: str
    """It tells the user what to fix: "you may not list nodes", or "the file has no nodes"."""


def missing_from_file(plural: str) -> MissingKind:
    """The gap for a kind that a file lacks. It may have been left out, or the cluster may have none."""
    return MissingKind(plural, f"the file has no {plural}")


@dataclass(repr=False)  # `asyncio.run` builds the repr of its result, which would take seconds.
class Observation:
    at: float
    facts: list[Fact]
    namespace: str = "default"
    """The namespace to show if the user names none."""
    told: dict[str, RecordedStatus] = field(default_factory=dict)
    """The recorded status of each of our PodGroups, by its UID."""
    queue_status: list[QueueReport] = field(default_factory=list)
    """The recorded status of each GangQueue that has one."""
    admission: list[Manifest] = field(default_factory=list)
    """The LimitRanges, RuntimeClasses and PriorityClasses with which the API server completes a new pod."""
    usage: dict[str, Any] = field(default_factory=dict)
    """The spec of each GangUsage, by name."""
    schedulers: dict[str, Published] = field(default_factory=dict)
    heartbeats: dict[str, Heartbeat] | None = None
    """Both by the name of the GangScheduler. None for a file that does not say who was alive."""
    scheduler_gaps: list[MissingKind] = field(default_factory=list)
    """Why a GangScheduler may be missing."""
    gaps: list[MissingKind] = field(default_factory=list)
    device_gaps: list[MissingKind] = field(default_factory=list)
    """The gaps in the kinds of devices, while no pod has a claim. They then matter only for a new pod that has one."""
