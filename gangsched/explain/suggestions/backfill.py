"""Suggests a run time that lets the gang into reserved or booked room, because it ends before that is needed."""

from collections.abc import Iterator

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.reasons import Purpose, Reason
from gangsched.model.times import format_duration, format_time, round_down

_TIME_TO_ACT = 60


def declare_runtime(case: Case) -> Iterator[Trial]:
    view, settings = case.view, case.gang.settings
    if case.gang.reason not in (Reason.BEHIND_RESERVATION, Reason.QUOTA_EXCEEDED):
        return
    reservations = (view.reservations[each.key] for each in case.ahead if each.key in view.reservations)
    starts = {each.start for each in reservations if each.purpose is Purpose.STARVING and each.start}
    # The latest end comes first, since the longest run time is the smallest change.
    latest = sorted(
        {*(start - settings.grace for start in starts), *view.booking_deadlines(case.gang.key)}, reverse=True
    )
    ends = [end for end in latest if 1 <= _round(end - view.now) < (settings.runtime or end)]

    def edit_of(step: int) -> Edit:
        runtime = _round(ends[step - 1] - view.now)
        text = f"declare a run time of at most {format_duration(runtime)}, by {format_time(ends[step - 1] - runtime)}"
        change = Change(kind="DeclareRuntime", text=text, runtime_seconds=runtime)
        return Edit(change, with_settings(case, runtime=runtime))

    if ends:
        yield case.try_smallest(len(ends), edit_of)


def _round(seconds: float) -> int:
    """Round down to a figure that is easy to read, and that leaves the user time to make the change."""
    return round_down(seconds - min(_TIME_TO_ACT, seconds / 4))
