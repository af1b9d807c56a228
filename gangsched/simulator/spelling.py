"""How the report spells durations, work and names."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile

from gangsched.model.quantities import in_words
from gangsched.model.text import printable
from gangsched.model.times import format_duration

_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def duration(seconds: float | None, at_least: bool = False) -> str:
    return "-" if seconds is None else format_duration(seconds) + "+" * at_least


def exact_duration(seconds: float) -> str:
    text, rest = "", seconds
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        count, rest = divmod(rest, length)
        text += f"{count:.0f}{unit}" if count else ""
    return f"{text}{round(rest, 3):g}s" if rest or not text else text


def percent(fraction: float) -> str:
    return "<0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"


def size_label(smallest: int, largest: int) -> str:
    return str(smallest) if smallest == largest else f"{smallest}-{largest}"


def resource_name(resource: str) -> str:
    return printable({"nvidia.com/gpu": "GPU", "cpu": "CPU"}.get(resource, in_words(resource)))


def work_unit(resource: str) -> str:
    return f"{resource_name(resource)}{' GiB' * _in_bytes(resource)} hours"


def work(unit_seconds: float, resource: str) -> str:
    """In the resource's `work_unit`."""
    hours = unit_seconds / 3600 / (2**30 if _in_bytes(resource) else 1)
    return "<0.1" if 0 < hours < 0.05 else f"{hours:,.{0 if hours >= 1000 or not hours else 1}f}"


def short_name(name: str, most: int = 64) -> str:
    """Names differ at their end as often as at their beginning, so it is the middle that goes."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}{_ELLIPSIS}{name[-(most // 2) :]}"


def distinct_names(names: Sequence[str], most: int) -> list[str]:
    """Short names, no two of which are the same. Each keeps the part that sets it apart, or else gets a number."""
    alike: defaultdict[str, set[str]] = defaultdict(set)
    for name in names:
        alike[short_name(name, most)].add(name)
    short = []
    for name in names:
        others = alike[short_name(name, most)]
        common = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*others, strict=False)))
        shared = max(0, common - most // 4) if len(others) > 1 else 0
        short.append(short_name(_ELLIPSIS * bool(shared) + name[shared:], most))
    times, seen = Counter(short), Counter[str]()
    for at, name in enumerate(short):
        seen[name] += 1
        if times[name] > 1:
            short[at] = f"{name} #{seen[name]}"
    return short


def _in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
