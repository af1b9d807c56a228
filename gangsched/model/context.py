"""The objects other than pods, nodes, groups, queues and storage that affect a decision."""

from collections.abc import Mapping

from msgspec import Struct

from gangsched.model.selectors import Selector


class Job(Struct, frozen=True):
    uid: str
    namespace: str
    name: str
    periodic: bool = False
    """Whether a CronJob made it."""
    deadline: float | None = None
    failed: int = 0
    suspended: bool = False
    marked: bool = False
    """Whether it carries the mark that we leave when we suspend a Job."""


class StatefulSet(Struct, frozen=True):
    uid: str
    ordered: bool
    """Whether it creates each pod only when the one before is Ready."""


class PriorityClass(Struct, frozen=True):
    name: str
    value: int
    preempts: bool = True


class Namespace(Struct, frozen=True):
    name: str
    labels: Mapping[str, str] = {}


class Budget(Struct, frozen=True, cache_hash=True):
    """A PodDisruptionBudget."""

    namespace: str
    name: str
    selector: Selector
    allowed: int
    spares_unready: bool = False
    """Whether pods that are not Ready may be evicted without drawing on it."""
