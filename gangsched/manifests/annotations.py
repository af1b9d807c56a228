"""The annotations that users write, and the binding record that we leave on a pod when we bind it."""

from collections.abc import Callable, Mapping
from typing import Any

from gangsched.model.groups import MAX_MEMBERS, Settings
from gangsched.model.pods import BindingRecord
from gangsched.model.times import parse_duration

PREFIX = "gangsched.io/"
_ATTEMPT = "internal.gangsched.io/attempt"
_QUEUE = "internal.gangsched.io/queue"
_BACKFILLED = "internal.gangsched.io/backfilled"


def is_member_count(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= MAX_MEMBERS


def _member_count(text: str) -> int:
    if not is_member_count(text):
        raise ValueError(f"{text[:64]!r} is not a whole number from 1 to {MAX_MEMBERS}")
    return int(text)


_READERS: dict[str, tuple[str, Callable[[str], object]]] = {
    "min-member": ("min_member", _member_count),
    "schedule-timeout": ("timeout", lambda text: parse_duration(text) or None),
    "queue": ("queue", lambda text: text[:254]),
    "expected-runtime": ("runtime", lambda text: parse_duration(text) or None),
    "topology-required": ("required", lambda text: text[:318]),
    "topology-preferred": ("preferred", lambda text: tuple(text[:4096].replace(",", " ").split())),
}
_UNSET = Settings()


def read_settings(annotations: Mapping[str, str]) -> Settings:
    found: dict[str, Any] = {}
    for key, text in annotations.items():
        if key.startswith(PREFIX) and (reader := _READERS.get(key.removeprefix(PREFIX))) and text.strip():
            try:
                found[reader[0]] = reader[1](text.strip())
            except ValueError as error:
                found["invalid"] = f"annotation {key}: {error}"
    return Settings(**found) if found else _UNSET


def write_binding_record(record: BindingRecord) -> dict[str, str]:
    attempt = f"{record.attempt}/{record.size}/{record.next}/{record.run}/{record.minimum}"
    return {
        _ATTEMPT: attempt,
        _QUEUE: record.queue,
        **({_BACKFILLED: "true"} if record.backfilled else {}),
    }


def read_binding_record(annotations: Mapping[str, str]) -> BindingRecord | None:
    try:
        attempt, size, following, run, minimum = annotations[_ATTEMPT][:256].split("/")
        queue = annotations.get(_QUEUE, "")[:254]
        return BindingRecord(attempt, int(size), following, run, int(minimum), queue, _BACKFILLED in annotations)
    except (KeyError, ValueError):
        return None
