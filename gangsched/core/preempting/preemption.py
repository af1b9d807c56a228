"""No eviction without a full plan: on real nodes, with every constraint, within quota and within budgets."""

from dataclasses import replace

from gangsched.core.judging import quota
from gangsched.core.judging.forecast import Forecast
from gangsched.core.judging.reservation_text import name_owners
from gangsched.core.judging.room import in_the_way
from gangsched.core.placing.placement import Problem
from gangsched.core.preempting import candidates
from gangsched.core.preempting.offer import Candidate
from gangsched.core.preempting.victim_search import VictimSearch
from gangsched.core.records.arrays import Mask
from gangsched.core.records.assigned import SOME_TIME
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import BackOff, Placement, Preempt, Reserve, Victim, Wait
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.model.commands import Ground
from gangsched.model.reasons import Purpose, Reason
from gangsched.model.text import counted
from gangsched.model.times import format_time

_WHILE_THEY_LEAVE = frozenset({Change.ROOM, Change.NODES, Change.DEPARTURES, Change.QUEUES})
_PURPOSES = {
    Ground.PRIORITY: "for their lower priority",
    Ground.RECLAIM: "to reclaim its queue's guarantee",
    Ground.OVERRUN: "for overrunning inside its reservation",
}


def follow(state: State, gang: Gang, problem: Problem, current: Reservation) -> Reserve | BackOff | None:
    """For a gang whose victims are leaving: is the room still coming? None if the gang itself has changed."""
    if state.now >= current.deadline:
        return BackOff(f"{name_owners(state, current.blockers)} did not leave in time")
    wait = gang.wait if gang.wait and gang.wait.reason is Reason.PREEMPTING else _waiting(state, current)
    obstacles, same = in_the_way(state, gang, backfill=False), current.demand == problem.demand.signature
    holds = [each for each in obstacles if each.purpose is not Purpose.STARVING]
    if same and _is_coming(state, Forecast(state, gang, problem, holds), current):
        return Reserve(current, wait)
    forecast = Forecast(state, gang, problem, obstacles)
    if placement := forecast.solve(_leaving(state, forecast)):
        moved = _reservation(state, gang, forecast, placement, [])
        return Reserve(replace(moved, since=current.since, victims=current.victims), wait)
    if not same:
        return None
    tenants = (each for node in current.held for each in state.assigned.on_node.get(node, {}).values())
    newcomers = [each for each in tenants if each.since >= current.since - 1 and not each.queues]
    if thief := max(newcomers, key=lambda each: (each.since, each.pod.name), default=None):
        return BackOff(f"pod {thief.pod} of {thief.pod.traits.scheduler} took the room that was freed on {thief.node}")
    return BackOff("the nodes or the quota that were freed for it have changed")


def plan(state: State, gang: Gang, problem: Problem, wait: Wait) -> Preempt | Wait:
    """Evictions that start the gang, or else its wait, with what could change that."""
    if state.now < gang.evicts_after:
        message = f"{wait.message}; {gang.spoiled}, so it evicts nobody until {format_time(gang.evicts_after)}"
        return replace(wait, message=message, retry_at=gang.evicts_after)
    if state.policy.preemption == "disabled" or not gang.spec.preempts:
        return wait
    has_victims = candidates.may_have_victims(state, gang)
    if not has_victims and not state.assigned.leaving.any():
        return wait

    forecast = Forecast(state, gang, problem, in_the_way(state, gang, backfill=False))
    leaving = _leaving(state, forecast)
    if leaving.any() and (placement := forecast.solve(leaving)):
        held = _reservation(state, gang, forecast, placement, [])
        if state.policy.preemption == "enabled" and held.blockers and _has_a_claim(state, gang, held):
            return Preempt((), held, _waiting(state, held))
        cures = wait.cures | {Change.ROOM, Change.CLAIMS}  # A start or an end may give it a claim.
        return replace(wait, cures=cures, retry_at=min(held.deadline, wait.retry_at or SOME_TIME))
    if not has_victims:
        return wait

    search = VictimSearch(state, gang, forecast, leaving)
    found = search.run()
    if found is None:
        return search.explain(wait)
    pods = counted(len(found.pods), "pod")
    names = name_owners(state, frozenset(pod.uid for pod in found.pods))
    if state.policy.preemption == "dry-run":
        message = f"{wait.message}; a dry run would evict {pods} of {names}"
        return replace(wait, message=message, cures=wait.cures | {Change.ROOM, Change.CLAIMS, Change.BUDGETS})
    chosen = _by_gang(gang, found.victims)
    held = _reservation(state, gang, forecast, found.placement, found.victims)
    held.victims = {each.gang: [pod.uid for pod in each.pods] for each in chosen}
    grounds = " and ".join(sorted({_PURPOSES[each.ground] for each in found.victims}))
    message = f"evicts {pods} of {names} {grounds}, and starts once they have left"
    return Preempt(chosen, held, Wait(Reason.PREEMPTING, message, _WHILE_THEY_LEAVE))


def _is_coming(state: State, forecast: Forecast, current: Reservation) -> bool:
    problem, leaving = forecast.problem, _leaving(state, forecast)
    footprint = current.on(state.ledger.nodes)
    if len(footprint.rows) < len(current.held) or not forecast.holds(footprint, leaving):
        return False
    usable = all(problem.pool[state.ledger.nodes.index[node]] for _, node in current.members)
    return usable and (not problem.rules or forecast.solve(leaving) is not None)


def _has_a_claim(state: State, gang: Gang, held: Reservation) -> bool:
    """To the room of pods that are leaving anyway. Gangs that it could evict must not slip into that bit by bit."""
    tenants = (state.assigned[uid] for uid in held.blockers)
    return (
        gang.was_preempting
        or any(each.queues and each.pod.traits.priority < gang.spec.priority for each in tenants)
        or candidates.has_lower_priorities(state, gang)
        or quota.depth_within(state, gang) > 0
    )


def _leaving(state: State, forecast: Forecast) -> Mask:
    """Pods that are stuck terminating are not counted on."""
    leaving = state.assigned.leaving
    return leaving & (forecast.ends < SOME_TIME) if leaving.any() else leaving


def _reservation(
    state: State, gang: Gang, forecast: Forecast, placement: Placement, chosen: list[Candidate]
) -> Reservation:
    problem, held, pods = forecast.problem, placement.held(), [pod for each in chosen for pod in each.unit.pods]
    tenants = [each for node in held for each in state.assigned.on_node.get(node, {}).values()]
    going = _leaving(state, forecast)
    if going.any() and (short := [cap.queue for cap in forecast.caps if quota.exceeded([cap], problem.demand)]):
        freeing = going & quota.charged_to(state, short)
        tenants += [each for each in state.assigned.values() if freeing[each.slot]]
    leaving = [each for each in tenants if going[each.slot]]
    gone_by = max([state.now, *(state.now + pod.traits.grace for pod in pods), *(each.ends for each in leaving)])
    return Reservation(
        gang.key,
        Purpose.VICTIMS,
        held,
        deadline=gone_by + gang.spec.timeout,
        since=state.now,
        demand=problem.demand.signature,
        blockers=frozenset(pod.uid for pod in (*pods, *(each.pod for each in leaving))),
        members=placement.members,
    )


def _waiting(state: State, held: Reservation) -> Wait:
    message = f"starts once the terminating pods of {name_owners(state, held.blockers)} have left"
    return Wait(Reason.PREEMPTING, message, _WHILE_THEY_LEAVE)


def _by_gang(gang: Gang, chosen: list[Candidate]) -> tuple[Victim, ...]:
    found: dict[Gang, Victim] = {}
    for each in chosen:
        victim = each.unit.gang
        if victim not in found:
            cause = f"preempted by gang {gang.key}, {_why(gang, each)}"
            found[victim] = Victim(victim.key, [], cause, each.ground)
        found[victim].pods.extend(each.unit.pods)
    return tuple(found.values())


def _why(gang: Gang, victim: Candidate) -> str:
    if victim.ground is Ground.PRIORITY:
        return f"which has priority {gang.spec.priority} against its {victim.worth.priority}"
    if victim.side:
        return f"which reclaims the guarantee of queue {victim.side.name}"
    return "in whose reservation it has overrun its declared run time"
