"""The prefix of our annotations, and the binding record that we leave on a pod when we bind it."""

from collections.abc import Mapping

from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.pods import BindingRecord

PREFIX = "gangsched.io/"
USER = f"{PREFIX}user"
_LONGEST_USER = 253
HOLD, HOLD_FOR_OVERRUN = f"{PREFIX}hold", "MaxRuntimeExceeded"
_ATTEMPT = "internal.gangsched.io/attempt"
_QUEUE = "internal.gangsched.io/queue"
_USER = "internal.gangsched.io/user"
_BACKFILLED = "internal.gangsched.io/backfilled"


def is_member_count(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= MAX_MEMBERS


def read_user(text: str) -> str:
    """Any text names a user. What cannot be printed is replaced, since the name is shown in tables and logs."""
    name = text.strip()[:_LONGEST_USER]
    return name if name.isprintable() else "".join(each if each.isprintable() else "?" for each in name)


def write_binding_record(record: BindingRecord) -> dict[str, str]:
    attempt = f"{record.attempt}/{record.size}/{record.next}/{record.run}/{record.minimum}"
    return {
        _ATTEMPT: attempt,
        _QUEUE: record.queue,
        **({_BACKFILLED: "true"} if record.backfilled else {}),
        **({_USER: record.user} if record.user else {}),
    }


def read_binding_record(annotations: Mapping[str, str]) -> BindingRecord | None:
    try:
        attempt, size, following, run, minimum = annotations[_ATTEMPT][:256].split("/")
        queue, user = annotations.get(_QUEUE, "")[:254], read_user(annotations.get(_USER, ""))
        return BindingRecord(attempt, int(size), following, run, int(minimum), queue, _BACKFILLED in annotations, user)
    except (KeyError, ValueError):
        return None
