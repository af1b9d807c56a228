"""Answers `usage`: the stored daily sums, and what the pods that exist have used since they were written."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import chain
from typing import NamedTuple

from propcache.api import cached_property

from gangsched.explain.answers import UsageEntry, UsageReport
from gangsched.explain.dry_run import DryRun
from gangsched.explain.scheduler import basis_of
from gangsched.manifests.observing.observation import Observation
from gangsched.manifests.usage import objects
from gangsched.manifests.usage.objects import Unreadable
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.model.quantities import Tally, is_device
from gangsched.model.times import format_day, format_time
from gangsched.model.usage import DAY, DAYS_KEPT, OTHER, Row, in_whole_units, merged

_GIB = 2**30
_MATTERING = ("pods", "nodes", "gangqueues.gangsched.io", "namespaces")


class EmptyPeriod(UserError):
    pass


class Period(NamedTuple):
    """The first and the last day, each as a date or as a number of seconds ago."""

    since: date | float
    until: date | float

    def days(self, now: float) -> range:
        first, last = ((x - date(1970, 1, 1)).days if isinstance(x, date) else int(now - x) // DAY for x in self)
        if first > last:
            raise EmptyPeriod("--since is later than --until, which is today unless it is given.")
        return range(first, last + 1)


class Usage:
    """Counts once, for any number of reports."""

    def __init__(self, seen: Observation, flags: Policy) -> None:
        if gap := next((each for each in seen.gaps if each.plural == objects.RESOURCE), None):
            raise UserError(f"{gap.cause}, which hold the usage; docs/reference/permissions.md says who may")
        basis = basis_of(seen, flags)
        policy, self._what_if = basis.policy, basis.notes if basis.entry.what_if else []
        self.at, self._scheduler = seen.at, policy.scheduler_names[0]
        try:
            self._current = objects.read_current(self._scheduler, seen.usage)
        except Unreadable as error:
            raise UserError(str(error)) from None
        self._gaps = [gap for gap in seen.gaps if gap.plural in _MATTERING]
        self._archives = {name: seen.usage[name] for name in objects.archives_among(self._scheduler, seen.usage)}
        dry_run = DryRun.of(seen.facts, seen.at, policy, self._current.restoring(is_metered=True))
        dry_run.reconcile()
        dry_run.step()  # It settles the queues that are in doubt.
        self._unstored = dry_run.engine.read_usage().rows()

    def namespaces(self, period: Period) -> set[str]:
        return {row.namespace for row, _ in self._rows(period.days(self.at), [])} - {OTHER}

    def report(
        self,
        by: Sequence[str],
        period: Period,
        resources: Sequence[str],
        namespace: str | None,
        mask: Callable[[Row], Row] = lambda row: row,
    ) -> UsageReport:
        """`by` are fields of `Row`. Without `resources` it shows devices or, if none was used, CPU."""
        days, current, today = period.days(self.at), self._current, int(self.at) // DAY
        notes = [f"The latest use may be missing or misfiled: {gap.cause}." for gap in self._gaps] + self._what_if
        if not current.through:
            notes.append(
                f"The scheduler {self._scheduler} has stored no usage, so only the pods that exist are counted."
            )
        elif days.start < current.first_day and not self._archives:
            notes.append(f"No archive was found, so the days before {format_day(current.first_day)} are missing.")
        if days.start <= today - DAYS_KEPT:
            notes.append(f"Usage is kept for {DAYS_KEPT} days.")
        days = range(max(days.start, today - DAYS_KEPT + 1), min(days.stop, today + 1))

        fields = [Row._fields.index(name) for name in (*by, "flavor")]
        rows = ((mask(row), amounts) for row, amounts in self._rows(days, notes) if namespace in (None, row.namespace))
        sums = merged((tuple(row[at] for at in fields), amounts) for row, amounts in rows)
        used = {name for amounts in sums.values() for name in amounts}
        shown = set(resources) or set(filter(is_device, used)) or {"cpu"}
        if unused := sorted(set(resources) - used) if used else ():
            notes.append(f"Nothing used {', '.join(unused)}. What was used: {', '.join(sorted(used))}.")
        entries = [
            _entry(dict(zip(by, key, strict=False)), str(key[-1]), name, amount)
            for key, amounts in sorted(sums.items())
            for name, amount in sorted(amounts.items())
            if name in shown and amount > 0
        ]
        if any(OTHER in key for key in sums):
            notes.append(
                f"{OTHER} sums those that used least where there were too many to keep apart. Totals are exact."
            )
        since, until = format_time(days.start * DAY), format_time(min(self.at, days.stop * DAY))
        return UsageReport(at=format_time(self.at), since=since, until=until, rows=entries, notes=notes)

    def _rows(self, days: range, notes: list[str]) -> Iterator[tuple[Row, Tally]]:
        archived, faults = self._archived if days.start < self._current.first_day else ([], [])
        notes += faults
        rows = chain(archived, self._current.rows.items(), self._unstored.items())
        return ((row, amounts) for row, amounts in rows if row.day in days)

    @cached_property
    def _archived(self) -> tuple[list[tuple[Row, Tally]], list[str]]:
        """With a note for each archive that cannot be read."""
        rows, faults = list[tuple[Row, Tally]](), []
        for name, spec in self._archives.items():
            try:
                rows += (
                    each for each in objects.read_archive(name, spec).items() if each[0].day < self._current.first_day
                )
            except Unreadable as error:
                faults.append(f"Some days are missing, since {error}.")
        return rows, faults


def _entry(key: dict[str, object], flavor: str, resource: str, seconds: int) -> UsageEntry:
    names = {name: format_day(each) if isinstance(each, int) else str(each) for name, each in key.items()}
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    hours = in_whole_units(resource, seconds) / (_GIB if is_bytes else 1) / 3600
    return UsageEntry(**names, resource=resource, flavor=flavor, hours=round(hours, 6))
