"""Tracks a gang's run: when it began, and the largest minimum that it has met."""

import re

from gangsched.engine.gangs import age, guesses, owners, succeeded_members
from gangsched.engine.state.decisions import Start
from gangsched.engine.state.demand import Demand, in_binding_order
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import ANY_RESERVER, Run
from gangsched.engine.state.state import State
from gangsched.model.history import PastRun
from gangsched.model.quantities import Amounts, freeze, total

_BIND_LATENCY = 5


def begin(state: State, gang: Gang, attempt: str, demand: Demand, start: Start) -> None:
    succeeded_members.keep_credited(gang)
    limit = gang.spec.runtime + gang.spec.grace if start.backfills and gang.spec.runtime else None
    _begin(state, gang, Run(attempt, state.now, backfills_for=limit, yields_to=start.yields_to), freeze(demand.least))


def adopt(state: State, gang: Gang, peak: int = 0, was_backfilled: bool = False) -> None:
    """Start a run for members that were placed before a restart or by another scheduler."""
    if gang.placed and gang.run.id is None:
        spec = gang.spec
        name = max((pod.binding_record.run for pod in gang.placed.values() if pod.binding_record), default="")
        run = Run(name, _started(state, name, min(state.assigned[uid].since for uid in gang.placed)), peak)
        if was_backfilled and spec.interruptible:
            run = run._replace(yields_to=(ANY_RESERVER,))
        elif was_backfilled:
            run = run._replace(backfills_for=(spec.runtime or 1) + spec.grace)
        placed = gang.placed.values()
        first = in_binding_order(placed)[: spec.minimum] if len(placed) > spec.minimum else placed
        _begin(state, gang, run, freeze(total(pod.shape.requests for pod in first)))


def _started(state: State, run: str, bound_at: float) -> float:
    """Pods' times are whole seconds. The id of a run has the very moment, which users can forge only within a few."""
    decided = int(run[:12], 16) / 1000 if re.fullmatch("[0-9a-f]{20}", run) else 0
    return decided if bound_at - _BIND_LATENCY <= decided < min(bound_at + 1, state.now) else bound_at


def _begin(state: State, gang: Gang, run: Run, amounts: Amounts) -> None:
    if guesses.is_expected_to_end(gang):
        run = run._replace(run_class=(run_class := guesses.class_of(gang, amounts)))
        state.history.note_start(gang.key, run_class, run.started)
    _set(state, gang, run)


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
        state.history.note_end(gang.key, _as_past(state, gang))
        _set(state, gang, Run())


def _as_past(state: State, gang: Gang) -> PastRun | None:
    """None if the run was cut short: it never had its minimum, or its members are expected back."""
    run = gang.run
    if not (run.run_class and run.peak) or gang.history.age.kept_until > state.now or gang.spec.suspension:
        return None
    amounts, queue, user = run.run_class
    return PastRun(
        state.now,
        state.now - run.started,
        amounts,
        queue,
        gang.key.namespace,
        user[1] if user else "",
        gang.timing.declared,
    )


def note_minimum_met(gang: Gang, minimum: int) -> None:
    gang.run = gang.run._replace(peak=max(gang.run.peak, minimum))


def note_staged(gang: Gang) -> None:
    """Record that the gang no longer reserves room for members to come."""
    gang.run = gang.run._replace(is_staged=True)


def _set(state: State, gang: Gang, run: Run) -> None:
    gang.run = run
    if run.backfills_for or run.yields_to:
        state.backfilled[gang.key] = gang
    else:
        state.backfilled.pop(gang.key, None)
