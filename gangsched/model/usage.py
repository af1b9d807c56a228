"""Usage is what pods request, times the seconds for which they hold it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from msgspec import Struct

from gangsched.model.history import PastRun
from gangsched.model.quantities import Amounts, Tally, add

K = TypeVar("K")

DAY = 86400
DAYS_KEPT = 400
OTHER = "(other)"
"""Stands for the users, or the namespaces, queues or flavors, that were too many to keep apart."""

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


class Row(NamedTuple):
    """The key of one daily sum."""

    day: int
    """Days since 1970, in UTC."""
    queue: str
    namespace: str
    user: str
    flavor: str


Rows = dict[Row, Tally]
"""Resource-seconds."""
KEYS = ("day", "queue", "namespace", "user")
"""The fields of `Row` by which a report can be divided."""


def parse_keys(written: str) -> tuple[str, ...]:
    keys = tuple(dict.fromkeys(written.lower().replace(",", " ").split()))
    for key in (key for key in keys if key not in KEYS):
        raise ValueError(f"{key[:64]!r} is not one of {', '.join(KEYS)}")
    return keys


class Load(NamedTuple):
    """A kind of pod that is metered."""

    payer: Payer
    flavor: str
    requests: Amounts


class Reading(Struct, frozen=True):
    """All use from one whole second to another. Each reading begins where the last one ended."""

    since: int
    through: int
    steps: Mapping[tuple[Load, int], tuple[int, int]]
    """By day, the pods that began less those that ended, and the same sum of the times at which they did.

    A pod that was seen late may have begun or ended before `since`. It then corrects the reading before this one.
    """
    averages: Mapping[Payer, Sums]
    """Decayed use at `through`."""
    history: tuple[PastRun, ...] | None
    """The runs from which run times are guessed. None if none has ended since the last reading."""

    def rows(self) -> Rows:
        by_load: dict[Load, dict[int, tuple[int, int]]] = {}
        for (load, day), step in self.steps.items():
            by_load.setdefault(load, {})[day] = step
        found: Rows = {}
        for load, steps in by_load.items():
            running, last = 0, self.through // DAY if sum(count for count, _ in steps.values()) else max(steps)
            for day in range(min(steps), last + 1):
                count, times = steps.get(day, (0, 0))
                end = min((day + 1) * DAY, self.through)
                if seconds := running * (end - day * DAY) + count * end - times:
                    add(found.setdefault(Row(day, *load.payer, load.flavor), {}), load.requests, seconds)
                running += count
        return found


def merged(parts: Iterable[tuple[K, Tally]]) -> dict[K, Tally]:
    found: dict[K, Tally] = {}
    for key, amounts in parts:
        if key in found:
            add(found[key], amounts.items())
        else:
            found[key] = dict(amounts)
    return found


def folded(rows: Rows, most: int) -> Rows:
    """At most so many rows, or one a day, with the same totals for each day and resource.

    The smallest users become their namespace's `OTHER`, on all days alike. Only if no user is left and that is not
    enough does the same happen to namespaces, then to queues, and then to flavors.
    """
    for field in ("user", "namespace", "queue", "flavor"):
        if len(rows) <= most:
            break
        at = Row._fields.index(field)
        wider = {row: Row._make((*row[:at], OTHER, *row[at + 1 :])) for row in rows}
        room, sizes, kept = most - len(set(wider.values())), Counter(row[1 : at + 1] for row in rows), set()
        for name in largest_first(merged((row[1 : at + 1], amounts) for row, amounts in rows.items())):
            if (room := room - sizes[name]) < 0:
                break
            kept.add(name)
        rows = merged((row if row[1 : at + 1] in kept else wider[row], amounts) for row, amounts in rows.items())
    return rows


def in_whole_units(resource: str, amount: int) -> float:
    """CPU in cores, and all else as it is."""
    return amount / 1000 if resource == "cpu" else amount
