"""A scheduler's usage is in one current object, and in a ring of archives that each hold 31 days.

The current object is written last, and says which days are its own. Whatever an archive has of those days is ignored.
So a write to several objects takes effect whole or not at all.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any

import msgspec

from gangsched.manifests.meta import Wire
from gangsched.manifests.status import Json
from gangsched.manifests.usage.packing import pack_rows, pack_runs, unpack_rows, unpack_runs
from gangsched.model.events import Event, HistoryRestored, UsageRestored
from gangsched.model.history import PastRun
from gangsched.model.times import format_day, format_time
from gangsched.model.usage import DAY, DAYS_KEPT, Payer, Row, Rows, Sums, merged

API_VERSION, KIND, PLURAL = "gangsched.io/v1alpha1", "GangUsage", "gangusages"
RESOURCE, PATH = f"{PLURAL}.gangsched.io", f"/apis/{API_VERSION}/{PLURAL}"
FORMAT = 1
ARCHIVES, DAYS_PER_ARCHIVE = 14, 31
MOST_BYTES = 2**20
"""Of any one object."""
_PART = "gangsched.io/usage"
NO_ARCHIVES = f"{_PART}!=archive"
"""A label selector."""

_ARCHIVE_BYTES, _DAYS_BYTES, _AVERAGES_BYTES, _HISTORY_BYTES = 1_000_000, 500_000, 250_000, 250_000
_MILLIONTHS = 10**6
"""Averages are stored as whole numbers of these."""


class Unreadable(Exception):
    """A stored object is damaged, or of another format. It must not be overwritten."""

    def __init__(self, name: str, cause: object) -> None:
        super().__init__(f"the GangUsage {name} cannot be read: {cause}")


class _Spec(Wire):
    first_day: str
    days: str
    through: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    averages: str | None = None
    history: str | None = None


@dataclass(frozen=True)
class Current:
    through: int = 0
    """All use until this second has been counted, including that of pods which still ran."""
    first_day: int = 0
    """Earlier days are in the archives."""
    rows: Rows = field(default_factory=dict)
    averages: Mapping[Payer, Sums] = field(default_factory=dict)
    history: tuple[PastRun, ...] = ()

    def restoring(self, is_metered: bool = False) -> list[Event]:
        """What an engine needs in order to go on from here."""
        return [UsageRestored(self.through, self.averages, is_metered), HistoryRestored(self.history)]

    def with_use(self, since: int, through: int, rows: Rows) -> "Current":
        """Add the use of that span. If some of it is counted already, each day of which that may be so is left out."""
        if through <= self.through:
            return self
        earliest = -(-self.through // DAY) if since < self.through else 0
        # A pod that was seen late may correct a day that is archived by now.
        new = ((row._replace(day=max(row.day, self.first_day)), rows[row]) for row in rows if row.day >= earliest)
        parts = ((row, each) for row, each in (*self.rows.items(), *new) if row.day > through // DAY - DAYS_KEPT)
        return replace(self, through=through, rows=merged(parts))

    def periods_to_archive(self) -> list[int]:
        """A period is the days of one archive."""
        return sorted({row.day // DAYS_PER_ARCHIVE for row in self.rows if row.day < self.through // DAY})

    def without(self, period: int) -> "Current":
        """What is left once that period's past days are archived."""
        first_day = min((period + 1) * DAYS_PER_ARCHIVE, self.through // DAY)
        return replace(
            self, first_day=first_day, rows={row: each for row, each in self.rows.items() if row.day >= first_day}
        )


def archive_name(scheduler: str, period: int) -> str:
    return f"{scheduler}.{period % ARCHIVES:02}"


def read_current(scheduler: str, specs: Mapping[str, Any]) -> Current:
    """`specs` are by name. The archives are needed only if the current object is not among them."""
    if scheduler not in specs:
        first_day = max((row.day + 1 for rows in _archives(scheduler, specs) for row in rows), default=0)
        return Current(first_day * DAY, first_day)
    try:
        spec = _checked(specs[scheduler])
        if spec.through is None or spec.averages is None:
            raise ValueError("it lacks `through` or `averages`")
        averages = {
            Payer(*row[1:4]): {name: amount / _MILLIONTHS for name, amount in amounts.items()}
            for row, amounts in unpack_rows(spec.averages).items()
        }
        first_day = int(datetime.fromisoformat(f"{spec.first_day}T00:00:00Z").timestamp()) // DAY
        history = unpack_runs(spec.history) if spec.history else ()
        return Current(int(spec.through.timestamp()), first_day, unpack_rows(spec.days), averages, history)
    except (ValueError, OverflowError, msgspec.ValidationError) as error:
        raise Unreadable(scheduler, error) from None


def read_archive(name: str, spec: Any) -> Rows:
    try:
        return unpack_rows(_checked(spec).days)
    except (ValueError, msgspec.ValidationError) as error:
        raise Unreadable(name, error) from None


def archives_among(scheduler: str, specs: Mapping[str, Any]) -> list[str]:
    return [name for period in range(ARCHIVES) if (name := archive_name(scheduler, period)) in specs]


def current_body(scheduler: str, current: Current) -> Json:
    averages = {
        Row(0, *payer, ""): {name: whole for name, amount in each.items() if (whole := round(amount * _MILLIONTHS))}
        for payer, each in current.averages.items()
    }
    spec = {
        "firstDay": format_day(current.first_day),
        "through": format_time(current.through),
        "days": pack_rows(current.rows, _DAYS_BYTES),
        "averages": pack_rows(averages, _AVERAGES_BYTES),
        "history": pack_runs(current.history, _HISTORY_BYTES),
    }
    return _body(scheduler, "current", spec)


def archive_body(scheduler: str, period: int, current: Current, stored: Any) -> Json:
    """The period's archive with the current object's past days added. `stored` is the spec that it has, or None."""
    name, start = archive_name(scheduler, period), period * DAYS_PER_ARCHIVE
    end = min(start + DAYS_PER_ARCHIVE, current.through // DAY)
    old = read_archive(name, stored) if stored is not None else {}
    rows = {row: each for row, each in old.items() if start <= row.day < current.first_day}
    rows |= {row: each for row, each in current.rows.items() if start <= row.day < end}
    spec = {"firstDay": format_day(start), "through": format_time(end * DAY), "days": pack_rows(rows, _ARCHIVE_BYTES)}
    return _body(name, "archive", spec)


def _archives(scheduler: str, specs: Mapping[str, Any]) -> Iterable[Rows]:
    return (read_archive(name, specs[name]) for name in archives_among(scheduler, specs))


def _checked(spec: Any) -> _Spec:
    written = spec.get("format") if isinstance(spec, dict) else None
    if written != FORMAT:
        raise ValueError(f"its format is {written!r:.40}, and this release knows only {FORMAT}")
    return msgspec.convert(spec, _Spec)


def _body(name: str, part: str, spec: Json) -> Json:
    metadata = {"name": name, "labels": {_PART: part}}
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": {"format": FORMAT, **spec}}
