"""gangsched's own annotations and PodGroup."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import msgspec

from gangsched.manifests.annotations import HOLD, HOLD_FOR_OVERRUN, PREFIX, USER, is_member_count, read_user
from gangsched.manifests.dialects.common_spec import read_common_spec
from gangsched.manifests.dialects.words import LONGEST_LABEL, LONGEST_NAME, GroupApi
from gangsched.manifests.meta import Wire, instant
from gangsched.manifests.podspec import ConditionManifest
from gangsched.manifests.status import LONGEST_MESSAGE, Json, condition_json, outcomes
from gangsched.model.groups import ALL_MEMBERS, MAX_MEMBERS, OURS, PodGroup, Saved, Settings, Success
from gangsched.model.reasons import Phase
from gangsched.model.reports import Report, is_same_guess
from gangsched.model.runs import MOST_RUNS, Outcome, RunStatus
from gangsched.model.times import format_time, parse_duration

_UNSET = Settings()


def _minimum(text: str) -> int:
    if is_member_count(text):
        return int(text)
    if text.lower() == "all":
        return ALL_MEMBERS
    raise ValueError(f'{text[:64]!r} is not a whole number from 1 to {MAX_MEMBERS}, or "all"')


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f'{text[:64]!r} is neither "true" nor "false"')
    return text.lower() == "true"


_READERS: dict[str, tuple[str, Callable[[str], object]]] = {
    f"{PREFIX}min-member": ("min_member", _minimum),
    f"{PREFIX}schedule-timeout": ("timeout", lambda text: parse_duration(text) or None),
    f"{PREFIX}queue": ("queue", lambda text: text[:LONGEST_NAME]),
    USER: ("user", read_user),
    f"{PREFIX}expected-runtime": ("runtime", lambda text: parse_duration(text) or None),
    f"{PREFIX}topology-required": ("required", lambda text: text[:LONGEST_LABEL]),
    f"{PREFIX}topology-preferred": ("preferred", lambda text: tuple(text[:4096].replace(",", " ").split())),
    HOLD: ("hold", lambda text: text == HOLD_FOR_OVERRUN or _flag(text) or None),
    f"{PREFIX}interruptible": ("interruptible", _flag),
}


def read_settings(annotations: Mapping[str, str]) -> Settings:
    found: dict[str, Any] = {}
    for key, text in annotations.items():
        if (reader := _READERS.get(key)) and text.strip():
            try:
                found[reader[0]] = reader[1](text.strip())
            except ValueError as error:
                found["invalid"] = f"annotation {key}: {error}"
    if "hold" in found and annotations[HOLD] == HOLD_FOR_OVERRUN:
        found["held_for_overrun"] = True
    return Settings(**found) if found else _UNSET


class _Success(Wire):
    run: str = ""
    controller: str = ""
    role: str = ""
    count: int = 0


class _Run(Wire):
    start: datetime
    end: datetime
    outcome: Outcome
    evicted_for: str | None = None
    message: str | None = None


class _Status(Wire):
    phase: str = ""
    runs: tuple[_Run, ...] = ()
    queued_since: datetime | None = None
    successes: tuple[_Success, ...] = ()
    queue: str | None = None
    scheduled: int = 0
    conditions: tuple[ConditionManifest, ...] = ()


def _saved(written: Mapping[str, Any]) -> Saved:
    try:
        status = msgspec.convert(written, _Status)
    except msgspec.ValidationError:
        return Saved()  # Our next report overwrites it.
    holding = {each.type: each for each in status.conditions if each.status == "True"}
    return Saved(
        queued_since=instant(status.queued_since),
        successes=tuple((Success(each.run, each.controller, each.role), each.count) for each in status.successes),
        # Until a pod is bound, status.queue only repeats the spec, whose queue may be closed to the namespace.
        queue=status.queue if status.scheduled else None,
        reserved_for=holding["Reserved"].reason if "Reserved" in holding else None,
        preempted=holding["Preempted"].message if "Preempted" in holding else None,
        whole="Scheduled" in holding,
        degraded="Degraded" in holding,
        runs=tuple(
            RunStatus(instant(each.start) or 0, instant(each.end) or 0, each.outcome, each.evicted_for, each.message)
            for each in status.runs[-MOST_RUNS:]
        ),
        is_idle=status.phase in (Phase.FINISHED, Phase.FAILED),
    )


def _run(run: RunStatus) -> Json:
    times = {"start": format_time(run.start), "end": format_time(run.end), "outcome": run.outcome.value}
    why = {"evictedFor": run.evicted_for, "message": run.message and run.message[:LONGEST_MESSAGE]}
    return times | {name: text for name, text in why.items() if text}


def _status(report: Report, group: PodGroup, current: Mapping[str, Any], now: float) -> Json:
    before = {each.get("type"): each for each in current.get("conditions") or ()}
    conditions = [
        condition_json(condition, before.get(condition.type), group.generation, now)
        for condition in report.conditions
        if condition.holds or condition.type in ("Scheduled", *before)
    ]
    return {
        **outcomes(report),
        "phase": report.phase.value,
        "reason": report.reason or None,
        "message": report.message[:LONGEST_MESSAGE],
        "queue": report.queue,
        "members": report.counts.members,
        "scheduled": report.counts.scheduled,
        "queuedSince": None if report.queued_since is None else format_time(report.queued_since, "milliseconds"),
        "estimatedStartTime": report.estimated_start and format_time(report.estimated_start),
        "guessedStartTime": _guess(report, current.get("guessedStartTime"), now),
        "successes": [{**success._asdict(), "count": count} for success, count in report.successes] or None,
        "runs": [_run(each) for each in report.runs] or None,
        "conditions": conditions,
    }


def _guess(report: Report, written: str | None, now: float) -> str | None:
    old = datetime.fromisoformat(written).timestamp() if written else None
    if report.is_guess_pending or is_same_guess(old, report.guessed_start, now):
        return written
    return format_time(report.guessed_start) if report.guessed_start else None


API = GroupApi(OURS, ("v1alpha1",), read_common_spec, _status, _saved)
