"""The pieces that the statuses of our objects and of other PodGroups share."""

from collections.abc import Mapping
from typing import Any

from gangsched.model.reports import Condition, Report
from gangsched.model.times import format_time

Json = dict[str, Any]
LONGEST_MESSAGE = 4096


def condition_json(condition: Condition, old: Mapping[str, Any] | None, generation: int, now: float) -> Json:
    status = str(condition.holds)
    since = old.get("lastTransitionTime") if old and old.get("status") == status else None
    return {
        "type": condition.type,
        "status": status,
        "reason": condition.reason,
        "message": condition.message[:LONGEST_MESSAGE],
        "observedGeneration": generation,
        "lastTransitionTime": since or format_time(now),
    }


def outcomes(report: Report) -> Json:
    return {"running": report.counts.running, "succeeded": report.counts.succeeded, "failed": report.counts.failed}


def without_zeros(wanted: Json, current: Mapping[str, Any]) -> Json:
    """Operators rewrite other schedulers' PodGroups from Go structs, which drop zeros. Putting them back would loop."""
    return {field: value or None for field, value in wanted.items() if value or current.get(field)}
