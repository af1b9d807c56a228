"""Kubernetes quantities as exact integers: millicores for CPU, whole units for everything else."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction

Amounts = tuple[tuple[str, int], ...]
"""Resource names with their amounts, sorted by name and without zeros."""

Tally = dict[str, int]
"""Amounts that are still being added up."""

CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"
"""Followed by a DeviceClass's name, this is a resource name for its devices."""

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE])?)", re.A
)
_MOST_UNITS = 10**30
"""Amounts are clamped to this, far beyond any node. A quantity such as 1e400 would overflow a fair share's float."""
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {letter: Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", -3)}


def parse_quantity(written: str | float) -> Fraction:
    match = _QUANTITY.fullmatch(str(written).strip())
    if not match:
        raise ValueError(f"{written!r} is not a quantity such as 2, 500m or 16Gi")
    number, exponent, suffix = match.groups()
    scale = Fraction(10) ** int(exponent) if exponent else _BINARY.get(suffix) or _DECIMAL[suffix or " "]
    return Fraction(number) * scale


def to_units(resource: str, quantity: Fraction) -> int:
    """Convert to integer units, rounding up as kube-scheduler does. Apply it to a pod's sum, not to each container."""
    return min(math.ceil(quantity * 1000 if _is_cpu(resource) else quantity), _MOST_UNITS)


def _is_cpu(resource: str) -> bool:
    return resource == "cpu" or resource.startswith("cpu:")


def freeze(tally: Mapping[str, int]) -> Amounts:
    return tuple(sorted((name, amount) for name, amount in tally.items() if amount > 0))


def add(tally: Tally, amounts: Iterable[tuple[str, int]], times: int = 1) -> None:
    """Add in place. A resource that reaches zero is dropped, so that an unused tally is empty."""
    for name, amount in amounts:
        if total := tally.get(name, 0) + amount * times:
            tally[name] = total
        else:
            tally.pop(name, None)


def total(parts: Iterable[Iterable[tuple[str, int]]]) -> Tally:
    tally: Tally = {}
    for part in parts:
        add(tally, part)
    return tally


def is_device(resource: str) -> bool:
    """Whether this is an extended resource, such as a GPU."""
    return "/" in resource


def format_quantity(resource: str, amount: int) -> str:
    if _is_cpu(resource):
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and resource.partition(":")[0] != "pods" and not is_device(resource):
        for suffix, size in (*reversed(_BINARY.items()), ("G", 10**9), ("M", 10**6)):
            if amount % size == 0:
                return f"{amount // size}{suffix}"
    return str(amount)


def in_words(resource: str) -> str:
    """A resource's name for a message. The devices of a class are "gpu.nvidia.com devices"."""
    return f"{resource.removeprefix(CLASS_RESOURCE)} devices" if resource.startswith(CLASS_RESOURCE) else resource


def describe_amount(resource: str, amount: int) -> str:
    name = in_words(resource)
    return f"{format_quantity(resource, amount)} {name[:-1] if amount == 1 and name != resource else name}"


def describe(amounts: Iterable[tuple[str, int]]) -> str:
    """Format amounts as "8 nvidia.com/gpu, 4 cpu". Devices come first, since they are what usually runs out."""
    named = sorted((pair for pair in amounts if pair[0] != "pods"), key=lambda pair: (not is_device(pair[0]), pair))
    return ", ".join(describe_amount(name, amount) for name, amount in named) or "a pod slot"
