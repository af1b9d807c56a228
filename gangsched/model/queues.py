"""Queues and their status."""

from enum import StrEnum

from msgspec import Struct

from gangsched.model.quantities import Amounts
from gangsched.model.selectors import Selector

DEFAULT_QUEUE = "default"
MAX_LEVELS = 16


class EvictionTimes(Struct, frozen=True):
    """How soon a queue's gangs evict and are evicted, in seconds."""

    max_grace: float = 600
    """The most time that its pods get to leave."""
    reclaim_after: float = 0
    """How long its gangs wait before they take their guarantee back."""
    min_runtime: float = 0
    """Its gangs are neither preempted nor reclaimed before they have run this long."""
    default_runtime: float = 0
    """Declared for its gangs that declare no run time. 0 means none."""
    max_runtime: float = 0
    """Its gangs are evicted once they have run this long. 0 means never."""


class StopPolicy(StrEnum):
    NONE = "None"
    HOLD = "Hold"
    HOLD_AND_DRAIN = "HoldAndDrain"


class GangQueue(Struct, frozen=True):
    name: str
    parent: str | None = None
    guaranteed: Amounts = ()
    limit: Amounts = ()
    """Unlike other amounts it keeps its zeros, which forbid a resource."""
    limit_per_user: Amounts | None = None
    """None if the queue inherits it. It too keeps its zeros."""
    weight: float = 1
    namespace_selector: Selector = ()
    times: tuple[tuple[str, float], ...] = ()
    """The fields of `EvictionTimes` that it sets. It inherits the others."""
    stop_policy: StopPolicy = StopPolicy.NONE
    scavenger: bool | None = None
    """None inherits it."""
    invalid: str | None = None
    """Says what could not be read."""
    uid: str = ""
    generation: int = 0
    saved_use: Amounts | None = None
    """What its status says that it uses, or None if it has no status."""


class QueueReport(Struct, frozen=True):
    """A queue's status. Its amounts and counts include the queues below it."""

    queue: GangQueue
    usable: bool
    reason: str
    message: str
    used: Amounts
    borrowed: Amounts
    running: int
    waiting: int
