"""The GangScheduler, in which a scheduler publishes its settings, its Lease and the room that it holds."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from math import inf
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, to_builtins

from gangsched.manifests.meta import Wire
from gangsched.model.policy import Policy
from gangsched.model.published import HeldRoom, Holdings, LeaseName, NodeGroup, OwnerUids, Published
from gangsched.model.quantities import freeze
from gangsched.model.reasons import Purpose
from gangsched.model.times import LONGEST

API_VERSION, KIND, PLURAL = "gangsched.io/v1alpha1", "GangScheduler", "gangschedulers"
RESOURCE, PATH = f"{PLURAL}.gangsched.io", f"/apis/{API_VERSION}/{PLURAL}"
PUBLISHER = "internal.gangsched.io/publisher"
"""On a Lease, the last holder that publishes. An older release takes the Lease and leaves this as it is."""
FORMAT = 1
LARGEST = 900_000
"""The most bytes of reservations. etcd stores 1.5 MiB."""

_Time = Annotated[datetime, Meta(tz=True)]
_Seconds = Annotated[float, Meta(ge=0, le=LONGEST)]
_Name = Annotated[str, Meta(pattern=r"^[a-z0-9][-a-z0-9.]*\Z", max_length=300)]
_TIMES = ("deadline", "since", "start", "evicts_at", "overdue", "first_start", "last_end", "late_after", "calm_since")
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class _Settings(Wire):
    format: int
    scheduler_names: Annotated[tuple[_Name, ...], Meta(min_length=1)]
    placement: Literal["pack", "spread"]
    reserve_after_seconds: _Seconds
    usage_half_life_seconds: _Seconds
    flavor_label: str
    preemption: Literal["enabled", "dry-run", "disabled"]
    provisioning_class: str | None = None


class _Lease(Wire):
    namespace: _Name
    name: _Name


class _Nodes(Wire):
    names: tuple[str, ...]
    amounts: dict[str, Annotated[int, Meta(ge=0)]]
    members: tuple[str, ...] = ()


class _Reservation(Wire):
    owner: str
    purpose: Purpose
    nodes: tuple[_Nodes, ...] = ()
    deadline: _Time | None = None
    demand: str = ""
    since: _Time | None = None
    start: _Time | None = None
    evicts_at: _Time | None = None
    overdue: _Time | None = None
    first_start: _Time | None = None
    last_end: _Time | None = None
    late_after: _Time | None = None
    calm_since: _Time | None = None
    workloads: tuple[OwnerUids, ...] = ()
    missing: int = 0
    is_for_resumption: bool = False
    has_stand_in_devices: bool = False
    blockers: tuple[str, ...] = ()
    victims: tuple[str, ...] = ()


class _Pause(Wire):
    owner: str
    until: _Time


class _Status(Wire):
    lease: _Lease
    reservations: tuple[_Reservation, ...] = ()
    eviction_pauses: tuple[_Pause, ...] = ()
    overran: tuple[str, ...] = ()
    overdue_claims: tuple[str, ...] = ()
    omitted: int = 0


def published_body(published: Published) -> dict[str, Any]:
    policy, holdings = published.policy, published.holdings
    pauses = [_Pause(owner, _time(at)) for owner, at in holdings.eviction_pauses]
    rooms = [*map(_written, holdings.rooms)]
    lists: list[Sequence[Any]] = [rooms, pauses, holdings.overran, holdings.overdue_claims]
    fitting = _fitting(lists)
    omitted = holdings.omitted + sum(map(len, lists)) - sum(map(len, fitting))
    status = _Status(_Lease(*published.lease), fitting[0], fitting[1], fitting[2], fitting[3], omitted)
    spec = _Settings(
        FORMAT,
        policy.scheduler_names,
        policy.placement,
        policy.reserve_after,
        policy.usage_half_life,
        policy.flavor_label,
        policy.preemption,
        policy.provisioning_class,
    )
    head = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": published.name}}
    return head | {"spec": to_builtins(spec), "status": to_builtins(status)}


def read_published(spec: Any, status: Any) -> Published:
    """Raises `ValueError`."""
    if isinstance(spec, dict) and spec.get("format", FORMAT) != FORMAT:
        raise ValueError(f"its format is {spec['format']!r:.20}, and this release reads only {FORMAT}")
    try:
        settings, state = msgspec.convert(spec, _Settings), msgspec.convert(status, _Status)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    policy = Policy(
        scheduler_names=settings.scheduler_names,
        placement=settings.placement,
        reserve_after=settings.reserve_after_seconds,
        usage_half_life=settings.usage_half_life_seconds,
        flavor_label=settings.flavor_label,
        preemption=settings.preemption,
        provisioning_class=settings.provisioning_class,
    )
    pauses = tuple((each.owner, each.until.timestamp()) for each in state.eviction_pauses)
    holdings = Holdings(
        tuple(map(_read, state.reservations)), pauses, state.overran, state.overdue_claims, state.omitted
    )
    return Published(policy, LeaseName(state.lease.namespace, state.lease.name), holdings)


def _fitting(lists: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Past `LARGEST` the largest entries are left out, so that one gang cannot crowd out all others."""
    sizes = {(n, at): len(msgspec.json.encode(x)) + 1 for n, some in enumerate(lists) for at, x in enumerate(some)}
    order = sorted(sizes, key=sizes.__getitem__)
    kept = {
        place for place, size in zip(order, accumulate(map(sizes.__getitem__, order)), strict=True) if size <= LARGEST
    }
    return [tuple(each for at, each in enumerate(some) if (n, at) in kept) for n, some in enumerate(lists)]


def _written(held: HeldRoom) -> _Reservation:
    fields = msgspec.structs.asdict(held)
    fields |= {name: _time(at) if 0 < (at := fields[name] or 0) < inf else None for name in _TIMES}
    fields["nodes"] = tuple(_Nodes(each.names, dict(each.amounts), each.members) for each in held.nodes)
    return _Reservation(**fields)


def _read(written: _Reservation) -> HeldRoom:
    if written.purpose is Purpose.BOOKING:
        raise ValueError("a booking is no gang's reservation")
    if written.deadline is None and (written.purpose is not Purpose.STARVING or written.late_after is None):
        raise ValueError(f"a reservation for {written.purpose} has no deadline")
    fields = {name: each for name, each in msgspec.structs.asdict(written).items() if each is not None}
    fields |= {name: fields[name].timestamp() for name in _TIMES if name in fields}
    fields["nodes"] = tuple(NodeGroup(each.names, freeze(each.amounts), each.members) for each in written.nodes)
    return HeldRoom(**fields)


def _time(instant: float) -> datetime:
    return datetime.fromtimestamp(min(instant, _END_OF_TIME), UTC)
