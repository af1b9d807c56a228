"""What a scheduler publishes about itself, so that its successor and every reader can start from it."""

from math import inf
from typing import NamedTuple

from msgspec import Struct

from gangsched.model.policy import Policy
from gangsched.model.quantities import Amounts
from gangsched.model.reasons import Purpose


class NodeGroup(Struct, frozen=True):
    """Nodes on each of which the same is reserved."""

    names: tuple[str, ...]
    amounts: Amounts
    members: tuple[str, ...] = ()
    """A checksum of each planned member's UID, node by node. Every node has as many."""


class OwnerUids(Struct, frozen=True):
    """A workload of the gang's members."""

    top: str
    source: str
    replica: int | None = None


class HeldRoom(Struct, frozen=True, kw_only=True):
    """One reservation. All tenants may read it, so it has no name from any namespace."""

    owner: str
    """A digest of the gang's name and UID."""
    purpose: Purpose
    nodes: tuple[NodeGroup, ...] = ()
    deadline: float = inf
    demand: str = ""
    """For a plan, a digest of what the gang asked for."""
    since: float = 0
    start: float | None = None
    evicts_at: float | None = None
    overdue: float = 0
    first_start: float = inf
    last_end: float = -inf
    late_after: float | None = None
    calm_since: float = 0
    """These four are the gap of a reservation with an unknown start."""
    workloads: tuple[OwnerUids, ...] = ()
    """For a gang that has no member, and so can be found only by its workloads."""
    missing: int = 0
    """For lost members, how many the gang lacks. The room for some of them may have lapsed."""
    is_for_resumption: bool = False
    has_stand_in_devices: bool = False
    """Whether it keeps particular devices for pods that do not exist yet. Those are not published."""
    blockers: tuple[str, ...] = ()
    victims: tuple[str, ...] = ()
    """The UIDs of the pods that a firm reservation waits for, and of those among them that were evicted for it."""


class Holdings(Struct, frozen=True):
    rooms: tuple[HeldRoom, ...] = ()
    eviction_pauses: tuple[tuple[str, float], ...] = ()
    """Until when each gang that has evicted in vain evicts nobody, by the same digest."""
    overran: tuple[str, ...] = ()
    """The gangs that may no longer backfill."""
    overdue_claims: tuple[str, ...] = ()
    """The UIDs of the volume claims that were not bound in time."""
    omitted: int = 0
    """How many of these did not fit in the object."""


class LeaseName(NamedTuple):
    namespace: str
    name: str


class Published(Struct, frozen=True):
    policy: Policy
    lease: LeaseName
    """The Lease that it renews for as long as it runs."""
    holdings: Holdings = Holdings()

    @property
    def name(self) -> str:
        return self.policy.scheduler_names[0]
