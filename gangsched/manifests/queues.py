"""Reads a GangQueue, and writes its status. One that cannot be read still becomes a value, which says why."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Quantities, Wire, read_amounts
from gangsched.manifests.selectors import LabelSelector, read_selector
from gangsched.manifests.status import Json, condition_json
from gangsched.model.flavors import FLAVOR, is_flavored, with_plain
from gangsched.model.quantities import Amounts, format_quantity, freeze, parse_quantity, to_units
from gangsched.model.queues import GangQueue, QueueReport, StopPolicy
from gangsched.model.reports import Condition

_LARGEST = 2**63 - 1
_FLAVORED = re.compile(f"[A-Za-z0-9][-A-Za-z0-9_./]*:({FLAVOR.pattern})?")
_Seconds = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]


class _Spec(Wire):
    parent: str = ""
    guaranteed: Quantities = {}
    limit: Quantities = {}
    limit_per_user: Quantities | None = None
    weight: float = 1
    namespace_selector: LabelSelector | None = None
    max_grace_period_seconds: _Seconds | None = None
    reclaim_after_seconds: _Seconds | None = None
    min_runtime_seconds: _Seconds | None = None
    default_runtime_seconds: _Seconds | None = None
    max_runtime_seconds: _Seconds | None = None
    stop_policy: StopPolicy = StopPolicy.NONE
    scavenger: bool | None = None


class _Status(Wire):
    used: Quantities = {}


def read_queue(body: Mapping[str, Any]) -> GangQueue:
    meta = msgspec.convert(body["metadata"], Meta)
    queue = GangQueue(meta.name, uid=meta.uid, generation=meta.generation, saved_use=_saved_use(body.get("status")))
    try:
        spec = msgspec.convert(body.get("spec") or {}, _Spec)
        times = {
            "max_grace": spec.max_grace_period_seconds,
            "reclaim_after": spec.reclaim_after_seconds,
            "min_runtime": spec.min_runtime_seconds,
            "default_runtime": spec.default_runtime_seconds,
            "max_runtime": spec.max_runtime_seconds,
        }
        # What is read before a flaw stays in force: the limits above count its pods, its namespaces' gangs wait for
        # its repair, and its guarantee protects what it covers.
        given = tuple((name, seconds) for name, seconds in times.items() if seconds is not None)
        queue = replace(queue, parent=spec.parent or None, times=given)
        queue = replace(queue, stop_policy=spec.stop_policy, scavenger=spec.scavenger)
        if spec.namespace_selector is not None:
            queue = replace(queue, namespace_selector=read_selector(spec.namespace_selector))
        queue = replace(queue, guaranteed=freeze(_amounts("guaranteed", spec.guaranteed)))
        limit = _amounts("limit", spec.limit)
        for name, amount in queue.guaranteed:
            if amount > limit.get(name, amount):
                raise ValueError(f"guaranteed {name} is above its limit")
        for name, amount in with_plain(queue.guaranteed).items():
            if amount > limit.get(name, amount):
                raise ValueError(f"the guaranteed flavors of {name} add up to more than its limit")
        if spec.limit_per_user is not None:
            queue = replace(queue, limit_per_user=tuple(sorted(_amounts("limitPerUser", spec.limit_per_user).items())))
        if not 0 < spec.weight <= 1e6:
            raise ValueError(f"weight is {spec.weight:g}, but must be above 0 and at most 1000000")
        return replace(queue, limit=tuple(sorted(limit.items())), weight=spec.weight)
    except (ValueError, msgspec.ValidationError) as error:
        return replace(queue, invalid=str(error))


def _saved_use(status: object) -> Amounts | None:
    try:
        return read_amounts(msgspec.convert(status, _Status).used) if status else None
    except (ValueError, msgspec.ValidationError):
        return None  # No scheduler wrote that.


def _amounts(field: str, quantities: Quantities) -> dict[str, int]:
    amounts = {}
    for name, written in quantities.items():
        if is_flavored(name) and not _FLAVORED.fullmatch(name):
            raise ValueError(f"{field} {name[:320]!r} is not RESOURCE:FLAVOR, with a node label's value as the flavor")
        try:
            quantity = parse_quantity(written)
        except ValueError as error:
            raise ValueError(f"{field} {name}: {error}") from None
        amounts[name] = to_units(name, quantity)
        if quantity < 0 or amounts[name] > _LARGEST:
            raise ValueError(f"{field} {name} is {written}, which is {'negative' if quantity < 0 else 'too large'}")
    return amounts


def queue_status_patch(report: QueueReport, current: Mapping[str, Any], now: float) -> Json:
    """The fields that differ from the `current` status, as a merge patch."""
    ready = Condition("Ready", report.usable, report.reason, report.message)
    old = next((each for each in current.get("conditions") or () if each.get("type") == ready.type), None)
    wanted: Json = {
        "used": _quantities(report.used),
        "borrowed": _quantities(report.borrowed),
        "running": report.running,
        "waiting": report.waiting,
        "reason": report.reason,
        "message": report.message,
        "conditions": [condition_json(ready, old, report.queue.generation, now)],
    }
    patch = {field: value for field, value in wanted.items() if current.get(field) != value}
    for field in ("used", "borrowed"):
        if patch.get(field):
            patch[field] = dict.fromkeys(current.get(field) or ()) | patch[field]
    return patch


def _quantities(amounts: Amounts) -> Json | None:
    return {name: format_quantity(name, amount) for name, amount in amounts} or None
