"""What is told of a gang's runs once they have ended."""

import re
from enum import StrEnum

from msgspec import Struct

from gangsched.model.quantities import Tally

MOST_RUNS = 5


def preempted_by(gang: object, why: str) -> str:
    return f"preempted by gang {gang}, {why}"


def preemptor_in(cause: str) -> str | None:
    """The gang that `preempted_by` has named. Of an eviction, only that text outlives a restart."""
    found = re.match(r"preempted by gang ([^ ]+), ", cause)
    return found[1] if found else None


class Outcome(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    EVICTED = "Evicted"
    SUSPENDED = "Suspended"
    DELETED = "Deleted"


class RunStatus(Struct, frozen=True, gc=False):
    """An entry of `status.runs`. A run lasts from its first bind until its last pod has ended."""

    start: float
    end: float
    outcome: Outcome
    evicted_for: str | None = None
    """The gang that took its room, as namespace/name."""
    message: str | None = None
    """Why we evicted it."""


class RunAccount(Struct, frozen=True, kw_only=True):
    """All that an accounting system needs to know of a run."""

    id: str
    """That of the attempt which began it. It is empty if another scheduler bound its pods."""
    status: RunStatus
    namespace: str
    gang: str
    workload: str | None
    queue: str
    user: str
    priority: int
    queued_since: float | None
    pods: int
    nodes: tuple[str, ...]
    eviction_reason: str | None
    seconds: dict[str, Tally]
    """Resource-seconds by flavor."""
