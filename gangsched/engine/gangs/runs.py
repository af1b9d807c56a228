"""Tracks a gang's run: when it began, and the largest minimum that it has met."""

from gangsched.engine.gangs import age, owners, succeeded_members
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Run
from gangsched.engine.state.state import State


def begin(state: State, gang: Gang, attempt: str, backfills: bool) -> None:
    succeeded_members.keep_credited(gang)
    limit = (gang.spec.runtime or 0) + gang.spec.grace if backfills else None
    _set(state, gang, Run(attempt, state.now, backfills_for=limit))


def adopt(state: State, gang: Gang, peak: int = 0, backfills_for: float | None = None) -> None:
    """Start a run for members that were placed before a restart or by another scheduler."""
    if gang.placed and gang.run.id is None:
        name = max((pod.binding_record.run for pod in gang.placed.values() if pod.binding_record), default="")
        _set(state, gang, Run(name, min(state.assigned[uid].since for uid in gang.placed), peak, backfills_for))


def reconcile(state: State, gang: Gang) -> None:
    """End the run if no member is placed, and record an event when the gang first meets its minimum."""
    if gang.successes and gang.spec.suspension:
        # A resumed workload runs all its pods again, unless it keeps a count of its own, which then stands for these.
        suspended = {top.uid for top in owners.tops(state, gang) if top.suspended}
        succeeded_members.keep(gang, lambda each: each.controller not in suspended)
    if not gang.placed:
        end(state, gang)
    elif gang.attempt:
        if gang.attempt.id == gang.run.id:
            gang.run = gang.run._replace(peak=0)
    elif not gang.missing()[0]:
        if gang.run.peak < gang.spec.minimum:
            nodes = {state.assigned[uid].node for uid in gang.placed}
            where = nodes.pop() if len(nodes) == 1 else f"{len(nodes)} nodes"
            gang.events.add("Scheduled", f"bound {len(gang.placed)} of {len(gang.pods.members())} members to {where}")
            note_minimum_met(gang, gang.spec.minimum)
        if not gang.history.evicted.preempted:
            age.keep_until(gang, 0)


def end(state: State, gang: Gang) -> None:
    if gang.run.id is not None:
        _set(state, gang, Run())


def note_minimum_met(gang: Gang, minimum: int) -> None:
    gang.run = gang.run._replace(peak=max(gang.run.peak, minimum))


def note_staged(gang: Gang) -> None:
    """Record that the gang no longer reserves room for members to come."""
    gang.run = gang.run._replace(is_staged=True)


def _set(state: State, gang: Gang, run: Run) -> None:
    gang.run = run
    if run.backfills_for:
        state.backfilled[gang.key] = gang
    else:
        state.backfilled.pop(gang.key, None)
