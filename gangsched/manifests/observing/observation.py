"""A cluster as it was seen at one time, through its API or in a file."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from gangsched.manifests.files.objects import Manifest
from gangsched.model.facts import Fact
from gangsched.model.queues import QueueReport

UPDATES = "updates"
"""Stands for the plural in the gap of an observation that may be out of date."""


class Told(Struct, frozen=True):
    """What a running scheduler last wrote in the status of one of our PodGroups."""

    phase: str = ""
    reason: str = ""
    message: str = ""
    queue: str | None = None
    members: int = 0
    scheduled: int = 0
    estimated_start: float | None = None


class Gap(NamedTuple):
    """A kind of object that could not be seen in full."""

    plural: str
    """Such as "nodes" or "podgroups.gangsched.io"."""
    cause: str
    """Names the cure: "you may not list nodes", or "the file has no nodes"."""


def absence(plural: str) -> Gap:
    """Of a file, which may have left the kind out or may show a cluster that has none."""
    return Gap(plural, f"the file has no {plural}")


@dataclass
class Observation:
    at: float
    facts: list[Fact]
    namespace: str = "default"
    """The one to show if the user names none."""
    told: dict[str, Told] = field(default_factory=dict)
    """By the PodGroup's UID."""
    told_queues: list[QueueReport] = field(default_factory=list)
    """From the status of each GangQueue that has one."""
    admission: list[Manifest] = field(default_factory=list)
    """The LimitRanges, RuntimeClasses and PriorityClasses with which the API server completes a new pod."""
    gaps: list[Gap] = field(default_factory=list)
