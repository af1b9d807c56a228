"""Helpers that format text for people."""

import json
import re
from collections.abc import Sequence

OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")

_MOST_NAMED = 3
_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")


def printable(text: str) -> str:
    """Escape unprintable characters, since text from users may contain a terminal's control codes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def ascii_json(encoded: bytes) -> bytes:
    """The same JSON with all else escaped. msgspec leaves raw such control codes as U+009B, which terminals obey."""
    if encoded.isascii() and b"\x7f" not in encoded:
        return encoded
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], encoded.decode()).encode()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], count: int = 0) -> str:
    """Join the first few names, and say how many more there are. Give their `count` if these are not all."""
    count = count or len(names)
    more = f" and {count - _MOST_NAMED:,} more" if count > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
