"""Durations and instants, both as seconds."""

import re
from datetime import UTC, date, datetime

LONGEST = 10 * 365 * 86400
"""No duration may be longer, which keeps every deadline printable."""

_LAST_INSTANT = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"(\d+(?:\.\d*)?|\.\d+)\s*(ms|[dhms])\s*"


def parse_duration(written: str) -> float:
    """Read "90m", "1h30m", "2d" or a bare number of seconds."""
    text = written.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        text += "s"
    if len(text) > 64 or not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{written[:64]!r} is not a duration such as 45s, 90m or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if seconds > LONGEST:
        raise ValueError(f"{written!r} is longer than ten years")
    return seconds


def parse_day(written: str) -> date | float:
    """Read a date, or an age as seconds."""
    try:
        return date.fromisoformat(written) if re.fullmatch(r"\d{4}-\d\d-\d\d", written) else parse_duration(written)
    except ValueError:
        wanted = "a date such as 2027-01-31, or an age of up to ten years such as 30d"
        raise ValueError(f"{written[:64]!r} is not {wanted}") from None


def format_duration(seconds: float) -> str:
    """Format the two largest units, rounded down, as in "1h30m"."""
    rest = int(seconds)
    parts: list[str] = []
    for unit in "dhms":
        count, rest = divmod(rest, int(_UNITS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def round_down(seconds: float) -> int:
    """Round down to ten minutes, a minute or a second, whichever reads well at that length."""
    step = 600 if seconds >= 3600 else 60 if seconds >= 120 else 1
    return int(seconds // step * step)


def format_time(instant: float, timespec: str = "seconds") -> str:
    """Format as RFC 3339. Later times are clamped to the year 9999, since an object may carry any date."""
    return datetime.fromtimestamp(min(instant, _LAST_INSTANT), UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def format_day(day: int) -> str:
    """Format a number of days since 1970 as a date."""
    return format_time(day * 86400)[:10]
