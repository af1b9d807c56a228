"""Reads a GangBooking, and writes its status. One that cannot be read still becomes a value, which says why."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.selectors import Expression, LabelSelector, read_selector
from gangsched.manifests.status import Json, condition_json
from gangsched.model.bookings import BookingReport, GangBooking
from gangsched.model.reports import Condition
from gangsched.model.selectors import Selector

_Instant = Annotated[datetime, msgspec.Meta(tz=True)]
_YEARS = range(1970, 9000)


class _NodeSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Expression, ...] | None = None


class _Spec(Wire):
    node_selector: _NodeSelector
    start: _Instant
    end: _Instant
    queues: Annotated[tuple[str, ...], msgspec.Meta(max_length=64)] | None = None


def read_booking(body: Mapping[str, Any]) -> GangBooking:
    meta = msgspec.convert(body["metadata"], Meta)
    booking = GangBooking(meta.name, uid=meta.uid, generation=meta.generation)
    try:
        spec = msgspec.convert(body.get("spec") or {}, _Spec)
        if spec.start.year not in _YEARS or spec.end.year not in _YEARS:
            raise ValueError(f"the start and the end must lie in the years {_YEARS[0]} to {_YEARS[-1]}")
        if spec.end <= spec.start:
            raise ValueError("the end must be after the start")
        selector, queues = _selector(spec.node_selector), tuple(sorted(set(spec.queues or ())))
        return replace(
            booking, selector=selector, start=spec.start.timestamp(), end=spec.end.timestamp(), queues=queues
        )
    except (ValueError, msgspec.ValidationError) as error:
        return replace(booking, invalid=str(error))


def _selector(written: _NodeSelector) -> Selector:
    """Labels that are written as in a pod's nodeSelector must not be taken for a selector of all nodes."""
    if written.match_labels is None and written.match_expressions is None:
        raise ValueError("nodeSelector needs matchLabels or matchExpressions; to book all nodes, write matchLabels: {}")
    return read_selector(LabelSelector(written.match_labels or {}, written.match_expressions or ()))


def booking_status_patch(report: BookingReport, current: Mapping[str, Any], now: float) -> Json:
    """The fields that differ from the `current` status, as a merge patch."""
    ready = Condition("Ready", report.reason == "Ready", report.reason, report.message)
    old = next((each for each in current.get("conditions") or () if each.get("type") == ready.type), None)
    wanted: Json = {
        "phase": report.phase.value,
        "nodes": report.nodes.count,
        "nodeNames": list(report.nodes.names) or None,
        "gangsInTheWay": report.gangs.count,
        "gangs": list(report.gangs.names) or None,
        "otherPodsInTheWay": report.other_pods.count,
        "otherPods": list(report.other_pods.names) or None,
        "message": report.message,
        "conditions": [condition_json(ready, old, report.booking.generation, now)],
    }
    return {field: value for field, value in wanted.items() if current.get(field) != value}
