"""Answers `usage`: the stored daily sums, and what the pods that exist have used since they were written."""

from collections.abc import Iterable, Iterator, Sequence

from gangsched.explain.answers import UsageEntry, UsageReport
from gangsched.explain.dry_run import DryRun
from gangsched.manifests.observing.observation import Observation
from gangsched.manifests.usage import objects
from gangsched.manifests.usage.objects import Current, Unreadable
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.model.quantities import Tally, is_device
from gangsched.model.times import format_day, format_time
from gangsched.model.usage import DAY, DAYS_KEPT, OTHER, Row, in_whole_units, merged

_GIB = 2**30
_MATTERING = ("pods", "nodes", "gangqueues.gangsched.io", "namespaces")


def usage_report(
    seen: Observation, policy: Policy, by: Sequence[str], days: range, resources: Sequence[str], namespace: str | None
) -> UsageReport:
    """`by` are fields of `Row`. Without `resources` it shows devices or, if none was used, CPU."""
    if gap := next((each for each in seen.gaps if each.plural == objects.RESOURCE), None):
        raise UserError(f"{gap.cause}, which hold the usage; docs/reference/permissions.md says who may")
    scheduler, today = policy.scheduler_names[0], int(seen.at) // DAY
    try:
        current = objects.read_current(scheduler, seen.usage)
    except Unreadable as error:
        raise UserError(str(error)) from None
    notes = [
        f"The latest use may be missing or misfiled: {gap.cause}." for gap in seen.gaps if gap.plural in _MATTERING
    ]
    archives = objects.archives_among(scheduler, seen.usage)
    if not current.through:
        notes.append(f"The scheduler {scheduler} has stored no usage, so only the pods that exist are counted.")
    elif days.start < current.first_day and not archives:
        notes.append(f"No archive was found, so the days before {format_day(current.first_day)} are missing.")
    if days.start <= today - DAYS_KEPT:
        notes.append(f"Usage is kept for {DAYS_KEPT} days.")
    days = range(max(days.start, today - DAYS_KEPT + 1), min(days.stop, today + 1))

    rows = _all_rows(seen, policy, current, archives if days.start < current.first_day else (), notes)
    fields = [Row._fields.index(name) for name in (*by, "flavor")]
    sums = merged(
        (tuple(row[at] for at in fields), amounts)
        for row, amounts in rows
        if row.day in days and namespace in (None, row.namespace)
    )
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
        notes.append(f"{OTHER} sums those that used least where there were too many to keep apart. Totals are exact.")
    since, until = format_time(days.start * DAY), format_time(min(seen.at, days.stop * DAY))
    return UsageReport(at=format_time(seen.at), since=since, until=until, rows=entries, notes=notes)


def _all_rows(
    seen: Observation, policy: Policy, current: Current, archives: Iterable[str], notes: list[str]
) -> Iterator[tuple[Row, Tally]]:
    for name in archives:
        try:
            rows = objects.read_archive(name, seen.usage[name])
            yield from ((row, amounts) for row, amounts in rows.items() if row.day < current.first_day)
        except Unreadable as error:
            notes.append(f"Some days are missing, since {error}.")
    yield from current.rows.items()
    dry_run = DryRun.of(seen.facts, seen.at, policy, current.restoring(is_metered=True))
    dry_run.reconcile()
    dry_run.step()  # It settles the queues that are in doubt.
    yield from dry_run.engine.read_usage().rows().items()


def _entry(key: dict[str, object], flavor: str, resource: str, seconds: int) -> UsageEntry:
    names = {name: format_day(each) if isinstance(each, int) else str(each) for name, each in key.items()}
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    hours = in_whole_units(resource, seconds) / (_GIB if is_bytes else 1) / 3600
    return UsageEntry(**names, resource=resource, flavor=flavor, hours=round(hours, 6))
