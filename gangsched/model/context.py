"""The objects other than pods, nodes, groups, queues, workloads and storage that affect a decision."""

from collections.abc import Mapping

from msgspec import Struct

from gangsched.model.selectors import Selector, matches


class PriorityClass(Struct, frozen=True):
    name: str
    value: int
    preempts: bool = True
    is_default: bool = False


class Namespace(Struct, frozen=True):
    name: str
    labels: Mapping[str, str] = {}
    queue: str | None = None
    """The queue of its gangs that name none."""


class PriorityQuota(Struct, frozen=True):
    """A ResourceQuota, as far as its scope is a set of priority classes."""

    namespace: str
    name: str
    scope: Selector = ()
    """Requirements on the key `PriorityClass`. Without any, it treats all classes alike."""

    def covers(self, priority_class: str) -> bool:
        return bool(self.scope) and matches(self.scope, {"PriorityClass": priority_class})


class Budget(Struct, frozen=True, cache_hash=True):
    """A PodDisruptionBudget."""

    namespace: str
    name: str
    selector: Selector
    allowed: int
    spares_unready: bool = False
    """Whether pods that are not Ready may be evicted without drawing on it."""
