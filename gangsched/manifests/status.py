"""Turns a report into the status of a PodGroup, in the vocabulary of its dialect. None clears a field."""

from collections.abc import Mapping
from typing import Any

from gangsched.model.groups import Dialect, PodGroup
from gangsched.model.reasons import Phase
from gangsched.model.reports import Condition, Report
from gangsched.model.times import format_time

Json = dict[str, Any]
_LONGEST_MESSAGE = 4096


def status_patch(report: Report, group: PodGroup, current: Mapping[str, Any], now: float) -> Json:
    """The fields that differ from the `current` status, as a merge patch."""
    if group.dialect is Dialect.OURS:
        wanted = _ours(report, group, current, now)
    elif group.dialect is Dialect.VOLCANO:
        wanted = _volcano(report)
    else:
        wanted = _coscheduling(report, group.dialect)
    if group.dialect is not Dialect.OURS:
        # Operators rewrite these objects from Go structs, which drop zeros. Putting them back would loop.
        wanted = {field: value or None for field, value in wanted.items() if value or current.get(field)}
    return {field: value for field, value in wanted.items() if current.get(field) != value}


def condition_json(condition: Condition, old: Mapping[str, Any] | None, generation: int, now: float) -> Json:
    status = str(condition.holds)
    since = old.get("lastTransitionTime") if old and old.get("status") == status else None
    return {
        "type": condition.type,
        "status": status,
        "reason": condition.reason,
        "message": condition.message[:_LONGEST_MESSAGE],
        "observedGeneration": generation,
        "lastTransitionTime": since or format_time(now),
    }


def _ours(report: Report, group: PodGroup, current: Mapping[str, Any], now: float) -> Json:
    before = {each.get("type"): each for each in current.get("conditions") or ()}
    conditions = [
        condition_json(condition, before.get(condition.type), group.generation, now)
        for condition in report.conditions
        if condition.holds or condition.type in ("Scheduled", *before)
    ]
    return {
        **_outcomes(report),
        "phase": report.phase.value,
        "reason": report.reason or None,
        "message": report.message[:_LONGEST_MESSAGE],
        "queue": report.queue,
        "members": report.counts.members,
        "scheduled": report.counts.scheduled,
        "queuedSince": None if report.queued_since is None else format_time(report.queued_since, "milliseconds"),
        "estimatedStartTime": report.estimated_start and format_time(report.estimated_start),
        "successes": [{**success._asdict(), "count": count} for success, count in report.successes] or None,
        "conditions": conditions,
    }


def _coscheduling(report: Report, dialect: Dialect) -> Json:
    status = {**_outcomes(report), "phase": report.phase.value}
    if dialect is Dialect.OLD_COSCHEDULING:
        status["scheduled"] = report.counts.scheduled
    return status


def _volcano(report: Report) -> Json:
    # The phase is never Pending, because the training operator stops creating pods when it sees that.
    phases = {Phase.RUNNING: "Running", Phase.FINISHED: "Completed"}
    return {**_outcomes(report), "phase": phases.get(report.phase, "Inqueue")}


def _outcomes(report: Report) -> Json:
    return {"running": report.counts.running, "succeeded": report.counts.succeeded, "failed": report.counts.failed}
