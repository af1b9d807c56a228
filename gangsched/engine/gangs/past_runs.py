"""Adds up each run as its pods end, and tells of it when the last one has."""

from itertools import chain

from gangsched.engine.state.decisions import Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import RunTotals
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.quantities import add
from gangsched.model.runs import MOST_RUNS, Outcome, RunAccount, RunStatus, preemptor_in
from gangsched.model.usage import Load


def note_pod_end(state: State, gang: Gang, pod: Pod, load: Load, start: float, end: float) -> None:
    totals = _totals(gang, _run_of(pod))
    if totals.payer is None:
        top = state.workloads.top(pod.namespace, pod.traits)
        named = top or next(reversed(pod.traits.controllers), None)
        totals.payer, totals.workload = load.payer, f"{named.kind}/{named.name}" if named else None
        totals.priority = gang.spec.priority if gang.queue else pod.traits.priority
        totals.queued_since = totals.queued_since or gang.queued_since
    totals.start, totals.end = min(totals.start, int(start)), max(totals.end, int(end))
    totals.minimum = max(totals.minimum, pod.binding_record.minimum if pod.binding_record else gang.spec.minimum)
    totals.nodes.add(pod.node or "")
    totals.outcomes[_outcome_of(gang, pod)] += 1
    add(totals.seconds.setdefault(load.flavor, {}), load.requests, int(end) - int(start))


def note_eviction(gang: Gang, victim: Victim) -> None:
    """A gang that loses only surplus members runs on."""
    if not gang.placed and gang.run.id is not None:
        totals = _totals(gang, gang.run.id)
        totals.queued_since = gang.queued_since
        totals.eviction = victim.reason, victim.cause


def restore(gang: Gang, runs: tuple[RunStatus, ...]) -> None:
    gang.history.runs = runs or gang.history.runs


def reconcile(state: State, gang: Gang) -> None:
    if not gang.totals:
        return
    if gang.placed and gang.run.id in gang.totals:
        gang.totals[gang.run.id].eviction = None  # It was cancelled.
    for run, totals in sorted(gang.totals.items()):
        pods = chain(gang.placed.values(), gang.pods[Standing.LEAVING].values())
        if run != gang.run.id and not any(pod.uid in state.assigned and _run_of(pod) == run for pod in pods):
            del gang.totals[run]
            _tell(state, gang, run, totals)


def _tell(state: State, gang: Gang, run: str, totals: RunTotals) -> None:
    if totals.payer is None:
        return  # None of its pods was ever bound.
    reason, message = totals.eviction or (None, None)
    status = RunStatus(totals.start, totals.end, _outcome(totals), message and preemptor_in(message), message)
    known = gang.history.runs
    if totals.is_recovered and any(each.end >= status.end for each in known):
        return
    gang.history.runs = (*known[1 - MOST_RUNS :], status)
    if state.meter.is_on and not (totals.is_recovered and totals.end <= state.meter.read_through):
        account = RunAccount(
            id=run,
            status=status,
            namespace=gang.key.namespace,
            gang=gang.key.name,
            workload=totals.workload,
            queue=totals.payer.queue,
            user=totals.payer.user,
            priority=totals.priority,
            queued_since=totals.queued_since,
            pods=totals.outcomes.total(),
            nodes=tuple(sorted(totals.nodes)),
            eviction_reason=reason.value if reason else None,
            seconds=totals.seconds,
        )
        state.ended_runs.append(account)


def note_recovered(gang: Gang) -> None:
    """The runs of which only finished pods are left may have been told of by the last process.

    Of one whose pods terminate, the PodGroup's status may say why.
    """
    if gang.totals:
        live = {_run_of(pod) for pod in chain(gang.placed.values(), gang.pods[Standing.LEAVING].values())}
        for run in gang.totals.keys() - live:
            gang.totals[run].is_recovered = True
            if gang.group and gang.group.saved.is_idle and not gang.group.saved.runs:
                del gang.totals[run]  # It ended under a release that kept no runs.
    if (preempted := gang.history.evicted.preempted) and not gang.placed:
        for run in map(_run_of, gang.pods[Standing.LEAVING].values()):
            _totals(gang, run).eviction = None, preempted


def _totals(gang: Gang, run: str) -> RunTotals:
    if run not in gang.totals:
        gang.totals[run] = RunTotals()
    return gang.totals[run]


def _run_of(pod: Pod) -> str:
    return pod.binding_record.run if pod.binding_record else ""


def _outcome_of(gang: Gang, pod: Pod) -> Outcome:
    if pod.finished and not pod.deleted:
        return Outcome.SUCCEEDED if pod.phase == "Succeeded" else Outcome.FAILED
    return Outcome.EVICTED if pod.evicted else Outcome.SUSPENDED if gang.spec.suspension else Outcome.DELETED


def _outcome(totals: RunTotals) -> Outcome:
    """Members that failed and were replaced do not spoil a run, nor do workers that are deleted after their head."""
    counts = totals.outcomes
    if totals.eviction:
        return Outcome.EVICTED
    if counts[Outcome.SUCCEEDED] >= max(1, totals.minimum):
        return Outcome.SUCCEEDED
    return next(each for each in (Outcome.FAILED, Outcome.EVICTED, Outcome.SUSPENDED, *Outcome) if counts[each])
