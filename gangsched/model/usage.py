"""Usage is what pods request, times the seconds for which they hold it."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

K = TypeVar("K")

Sums = dict[str, float]
"""A number for each resource, in the units of `Amounts`, or in those times seconds."""


class Payer(NamedTuple):
    """Whom a pod's use is charged to."""

    queue: str
    namespace: str
    user: str
    """It is empty if the gang names none."""


def largest_first(rows: Mapping[K, Mapping[str, float]]) -> list[K]:
    """The keys, by their row's largest share of any one resource's total."""
    totals: Sums = {}
    for row in rows.values():
        for name, amount in row.items():
            totals[name] = totals.get(name, 0) + abs(amount)
    return sorted(rows, key=lambda key: -max((n / totals[name] for name, n in rows[key].items() if n), default=0))
