"""Decides whether a gang evicts. Nobody is evicted without a full plan that meets constraints, quota and budgets.

If the pods that are leaving anyway free enough, the gang waits for them. Otherwise `planner.py` looks for
victims. The decision to evict also reserves the planned nodes, so that no other gang takes them while the victims
leave. Until the gang starts, `follow_up` checks that this room is still coming.
"""

from collections.abc import Iterable
from dataclasses import replace
from math import inf

from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.capacity.start_windows import Window, start_windows
from gangsched.engine.eviction import grace
from gangsched.engine.gangs.expected_ends import grace_of
from gangsched.engine.placement.placer import Placer
from gangsched.engine.preemption import candidates, held_room
from gangsched.engine.preemption.candidate_table import Candidate
from gangsched.engine.preemption.disruption_budgets import ForceTimes
from gangsched.engine.preemption.leaving import LONGEST_FOREIGN_GRACE, counted_on, late
from gangsched.engine.preemption.planner import Planner, TimedPlan
from gangsched.engine.preemption.reprieve import Plan
from gangsched.engine.quota import guarantees, limits
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.causes import (
    DryRunOnly,
    EvictedInVain,
    EvictionsPaused,
    EvictsLater,
    PodsLeaveAnyway,
    PodsLeaveLate,
    ReclaimsLater,
    VictimsLeave,
    Wait,
)
from gangsched.engine.state.decisions import Evict, Reserve, Victim
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason
from gangsched.model.reasons import Purpose
from gangsched.model.runs import preempted_by
from gangsched.model.text import listed


def evict_or_wait(state: State, gang: Gang, placer: Placer, wait: Wait) -> Evict | Wait:
    """Return the evictions that let the gang start, or else `wait` with the reasons why there are none."""
    if state.now < (from_then := guarantees.reclaims_from(state, gang)) and guarantees.naming(
        state, gang, placer.demand.charges
    ):
        wait = wait.also(ReclaimsLater(gang.spec.queue, from_then), retry_at=from_then)
    if state.now < (back_off := gang.eviction_back_off).until:
        return wait.also(EvictionsPaused(back_off.why, back_off.until), retry_at=back_off.until)
    has_victims = candidates.may_have_victims(state, gang)
    if not candidates.may_preempt(state, gang) or not (has_victims or state.assigned.some_leave):
        return wait

    # The gang starts only once its victims have left, and booked nodes may have closed to it by then.
    windows = start_windows(state, gang, placer.pool)
    window = next(windows)
    while isinstance(decision := _plan(state, gang, placer, wait, window, has_victims), Evict):
        reservation, closed = decision.reservation, {each.name: each for each in window.closed}
        known = len(closed)
        while window.until <= reservation.deadline:
            window = next(windows)
            closed |= {each.name: each for each in window.closed}
        if all(each.amounts.keys().isdisjoint(reservation.amounts) for each in list(closed.values())[known:]):
            break
        window = Window(window.until, list(closed.values()), [])
    return decision


def _plan(state: State, gang: Gang, placer: Placer, wait: Wait, window: Window, has_victims: bool) -> Evict | Wait:
    """A starving gang may since have reserved on the nodes of its plan. That must not undo the plan.

    The starving gang would then move back, and so make the plan possible again, for ever.
    """
    obstacles, own = Obstacles(state, gang), state.reservations.get(gang.key, Purpose.VICTIMS)
    decision = _plan_among(state, gang, placer, wait, window, has_victims, obstacles)
    if isinstance(decision, Wait) and own and own.evicts_at and (ahead := obstacles.behind(own)):
        return _plan_among(state, gang, placer, wait, window, has_victims, ahead)
    return decision


def _plan_among(
    state: State, gang: Gang, placer: Placer, wait: Wait, window: Window, has_victims: bool, obstacles: Obstacles
) -> Evict | Wait:
    forecast = Forecast(state, gang, placer, obstacles.in_the_way, window=window)
    leaving = counted_on(state, gang, forecast, obstacles.in_the_way)
    if leaving.any() and (placement := forecast.solve(leaving)):
        reservation = _reservation(state, gang, forecast, leaving, Plan([], placement), state.now)
        blockers = [state.assigned[uid] for uid in reservation.blockers]
        if state.policy.preemption == "enabled" and blockers and may_keep_room(state, gang, blockers):
            return Evict((), reservation, _waiting(state, reservation), obstacles.displaced(state))
        last = max([reservation.deadline, *(each.ends + gang.spec.timeout for each in blockers)])
        return wait.also(PodsLeaveAnyway(), retry_at=last)
    if not has_victims:
        return wait

    planner = Planner(state, gang, forecast, obstacles.in_the_way)
    if (found := planner.earliest()) is None:
        if (slow := late(state)).any():
            wait = wait.also(PodsLeaveLate(), retry_at=float(state.assigned.ends[slow].min()) - LONGEST_FOREIGN_GRACE)
        return wait.also(*planner.causes)
    plan, takes = found.plan, tuple(each.owner for each in found.takes)
    owners = state.owners_of(pod.uid for pod in plan.pods) if plan.victims else listed(sorted(map(str, takes)))
    if state.policy.preemption == "dry-run":
        return wait.also(DryRunOnly(len(plan.pods), owners))
    victims = _by_gang(gang, plan.victims, found.search.force_times)
    reservation = _reservation(state, gang, found.forecast, found.leaving, plan, found.at)
    if found.at > state.now:
        if kept := _unchanged(state, gang, found, wait):
            return kept
        reservation.since, reservation.evicts_at = planner.since, found.at
        backfillers = {each.key for each in backfill.within_reach(state, gang)}
        reservation.backfillers = tuple(each.gang for each in victims if each.gang in backfillers)
        later = _evicts_later(state, found, owners)
        takes = tuple(key for key in takes if held_room.spared_until(state, state.gangs[key]) <= state.now)
        return Evict(victims, reservation, wait.also(later, retry_at=found.at), obstacles.displaced(state), takes)
    reservation.victims = {each.gang: [pod.uid for pod in each.pods] for each in victims}
    reasons = frozenset(each.reason for each in plan.victims)
    wait = Wait(VictimsLeave(owners, len(plan.pods), reasons)) if victims else _waiting(state, reservation)
    return Evict(victims, reservation, wait, obstacles.displaced(state), takes)


def follow_up(state: State, gang: Gang, placer: Placer, current: Reservation) -> Reserve | Wait | None:
    """Keep or move the reservation of a gang whose victims are leaving, or report that it evicted in vain.

    Returns None if the gang must plan again: it has evicted nobody yet, or its demand has changed and no longer fits.
    """
    if current.evicts_at:
        return None
    if state.now >= current.deadline:
        # A pod may have begun to leave late, as when a disruption budget had to be waited out.
        blockers = filter(None, map(state.assigned.get, current.blockers))
        ends = (grace.gone_at_the_latest(state, each) for each in blockers if state.assigned.leaving[each.slot])
        last = max(ends, default=0) + gang.spec.timeout
        if last <= state.now:
            return Wait(EvictedInVain(f"{state.owners_of(current.blockers)} did not leave in time"))
        current = replace(current, deadline=last)
    wait = gang.wait if gang.wait and isinstance(gang.wait.main, VictimsLeave) else _waiting(state, current)
    same = current.demand == placer.demand.signature
    firm = [each for each in state.reservations.firm(but=gang.key) if not each.evicts_at]
    as_planned = Forecast(state, gang, placer, firm)
    coming = counted_on(state, gang, as_planned, firm)
    if same and (current.is_mirrored or _is_coming(state, as_planned, coming, current)):
        return Reserve(current, wait)
    reserved = Obstacles(state, gang).in_the_way
    forecast = Forecast(state, gang, placer, reserved)
    if placement := forecast.solve(leaving := counted_on(state, gang, forecast, reserved)):
        moved = _reservation(state, gang, forecast, leaving, Plan([], placement), current.since)
        # Deadlines order the preemptors, so a move alone must not push this one back.
        deadline = max(current.deadline, moved.deadline)
        return Reserve(replace(moved, since=current.since, victims=current.victims, deadline=deadline), wait)
    # With nowhere else to go, it gives even those that are overdue until its deadline.
    awaited = state.assigned.leaving & state.assigned.mask_of(uid for uid in current.blockers if uid in state.assigned)
    if same and _is_coming(state, as_planned, coming | awaited, current):
        return Reserve(current, wait)
    # Room that has since been reserved for a gang that must yield is no reason to back off.
    exposed = held_room.exposed(state, gang, firm, guarantees.reclaimable(state, gang, placer.demand.charges))
    is_contested = any(
        each.purpose is not Purpose.VICTIMS and (each.blockers or not each.amounts.keys().isdisjoint(current.amounts))
        for each in exposed
    )
    return Wait(EvictedInVain(_what_became_of(state, current))) if same and not is_contested else None


def may_keep_room(state: State, gang: Gang, leaving: Iterable[AssignedPod], as_borrower: bool = False) -> bool:
    """Whether the gang may reserve the room of leaving pods, to keep out gangs that it would then have to evict."""
    return candidates.may_preempt(state, gang) and (
        Purpose.VICTIMS in gang.reserved_before
        or candidates.has_lower_priorities(state, gang)
        or bool(state.stalled)
        or any(each.queues and each.pod.traits.priority < gang.spec.priority for each in leaving)
        or (
            not as_borrower
            and state.now >= guarantees.reclaims_from(state, gang)
            and guarantees.depth_within(state, gang) > 0
        )
    )


def _what_became_of(state: State, reservation: Reservation) -> str:
    there = (each for node in reservation.amounts for each in state.assigned.on_node.get(node, {}).values())
    newcomers = [each for each in there if each.since >= reservation.since - 1 and not each.queues]
    if intruder := max(newcomers, key=lambda each: (each.since, each.pod.name), default=None):
        return f"pod {intruder.pod} of {intruder.pod.traits.scheduler} took the room that was freed on {intruder.node}"
    return "the nodes or the quota that were freed for it have changed"


def _is_coming(state: State, forecast: Forecast, leaving: Mask, current: Reservation) -> bool:
    placer, footprint = forecast.placer, current.on(state.ledger.nodes)
    if len(footprint.rows) < len(current.amounts) or not forecast.covers(footprint, leaving):
        return False
    usable = all(placer.pool[state.ledger.nodes.index[node]] for _, node in current.members)
    return usable and (not placer.constraints or forecast.solve(leaving) is not None)


def _unchanged(state: State, gang: Gang, found: TimedPlan, wait: Wait) -> Evict | None:
    """A plan that is put off stays where it is unless another is sooner. Moving would set other gangs moving."""
    current, later = state.reservations.get(gang.key, Purpose.VICTIMS), gang.wait and gang.wait.find(EvictsLater)
    if not current or not current.evicts_at or current.demand != found.forecast.placer.demand.signature:
        return None
    if current.is_restored and abs(current.evicts_at - found.at) < 1:  # Pods' own times are whole seconds.
        later = _evicts_later(state, found, state.owners_of(current.blockers))
    elif not later or current.evicts_at != found.at:
        return None
    if not all(uid in state.assigned for uid in current.blockers):
        return None
    gone = found.leaving | state.assigned.mask_of(current.blockers)
    if not found.forecast.covers(current.on(state.ledger.nodes), gone):
        return None
    return Evict((), current, wait.also(later, retry_at=found.at))


def _evicts_later(state: State, found: TimedPlan, owners: str) -> EvictsLater:
    gangs = (*(each.unit.gang for each in found.plan.victims), *(state.gangs[each.owner] for each in found.takes))
    spared = ((held_room.spared_until(state, each), each.queue or "") for each in gangs)
    until, queue = max(spared, default=(0, ""))
    budget = found.search.overridden
    return EvictsLater(owners, found.at, queue if until > state.now else None, budget.name if budget else None)


def _reservation(state: State, gang: Gang, forecast: Forecast, going: Mask, plan: Plan, at: float) -> Reservation:
    """The room of a plan that is carried out at this time, and that counts on the pods that are `going`."""
    placer, amounts, pods = forecast.placer, plan.placement.amounts(), plan.pods
    assigned_pods = [each for node in amounts for each in state.assigned.on_node.get(node, {}).values()]
    for cap in forecast.now.caps:
        if limits.exceeded([cap], placer.demand):
            assigned_pods += state.assigned.where(going & limits.charged_to(state, cap))
    leaving = [each for each in assigned_pods if going[each.slot]]
    evicted = (at + grace_of(state, state.assigned[pod.uid]) for pod in pods)
    gone_by = max([at, *evicted, *(grace.gone_by(state, each) for each in leaving)])
    return Reservation(
        gang.key,
        Purpose.VICTIMS,
        amounts,
        deadline=gone_by + gang.spec.timeout,
        since=state.now,
        demand=placer.demand.signature,
        blockers=frozenset(pod.uid for pod in (*pods, *(each.pod for each in leaving))),
        members=plan.placement.members,
        stand_ins=plan.placement.stand_ins,
    )


def _waiting(state: State, reservation: Reservation) -> Wait:
    return Wait(VictimsLeave(state.owners_of(reservation.blockers)))


def _by_gang(gang: Gang, chosen: list[Candidate], force_times: ForceTimes) -> tuple[Victim, ...]:
    found: dict[Gang, Victim] = {}
    for each in chosen:
        victim = each.unit.gang
        if victim not in found:
            cause = preempted_by(gang.key, _why(gang, each))
            force_at = force_times.of(victim)
            # The reason is recorded, and must tell a successor that budgets are overridden.
            as_scavenger = force_at < inf and victim.spec.scavenger and not each.reason.overrides_budgets
            reason = EvictionReason.SCAVENGER if as_scavenger else each.reason
            found[victim] = Victim(victim.key, [], cause, reason, force_at)
        found[victim].pods.extend(each.unit.pods)
    return tuple(found.values())


def _why(gang: Gang, victim: Candidate) -> str:
    if victim.reason is EvictionReason.PRIORITY:
        return f"which has priority {gang.spec.priority} against its {victim.victim_order.priority}"
    if victim.reason is EvictionReason.DEGRADED:
        return "since it has stayed below its minimum for too long"
    if victim.reason is EvictionReason.INTERRUPTED:
        return "whose room it has used as an interruptible gang"
    if victim.reason is EvictionReason.SCAVENGER:
        return "since a scavenger yields to every other gang"
    if victim.side:
        return f"which reclaims the guarantee of queue {victim.side.name}"
    return "in whose reservation it has overrun its declared run time"
