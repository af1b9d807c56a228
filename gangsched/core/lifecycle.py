"""Brings a changed gang up to date: its settings, its run, its age, what it holds and what it needs next."""

from gangsched.core import starvation
from gangsched.core.acting import attempts, eviction, holds, provisioning
from gangsched.core.gangs import accounts, staging
from gangsched.core.gangs.lifetimes import time_members
from gangsched.core.gangs.needs import demand_of
from gangsched.core.gangs.spec import choose_group, is_ours, resolve
from gangsched.core.records.changes import Change
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Gang
from gangsched.core.records.indexes import discard
from gangsched.core.records.state import State
from gangsched.model.groups import PodGroup
from gangsched.model.reasons import Purpose


def review(state: State, gang: Gang) -> None:
    if gang.unwanted:
        eviction.call_off(state, gang)
    known, gang.group = gang.group, choose_group(state, gang)
    gang.spec = resolve(state, gang)
    gang.ours = is_ours(state, gang)
    if not gang.ours:
        gang.demand, gang.lost, gang.preparation = None, {}, None
        starvation.review(state, gang)
        accounts.enlist(state, gang)
        state.ledger.reserve(gang.key, None)
        return
    if gang.group and gang.group.uid != (known and known.uid) and not gang.key.part:
        _restore(state, gang, gang.group)
    if accounts.charge_members(state, gang) and (gang.standing or gang.group):
        gang.spec = resolve(state, gang)
    _adopt_run(state, gang)
    if state.recovering:
        _forget_earlier_runs(gang)
        gang.was_starving = bool(gang.waiting) and gang.was_reserved_for(Purpose.STARVING)
        eviction.recover(state, gang)
        attempts.recover(state, gang)
        holds.recover(state, gang)

    attempts.review(state, gang)
    _follow_run(state, gang)
    _inherit(state, gang)
    provisioning.review(state, gang)
    time_members(state, gang)
    accounts.enlist(state, gang)
    waited = isinstance(gang.demand, Demand)
    flying = gang.attempt and gang.attempt.flying
    gang.demand = None if flying else provisioning.waiting(state, gang) or demand_of(state, gang)
    if waited and not isinstance(gang.demand, Demand):
        state.ledger.changes.add(Change.CLAIMS)
    if gang.setback and gang.demand is None and not gang.attempt:
        gang.setback, gang.setbacks = None, 0  # The pods that could not be bound are gone.
    starvation.review(state, gang)
    holds.review(state, gang)
    _follow_age(state, gang)
    if state.recovering:
        provisioning.recover(state, gang)
    _warn(state, gang)


def next_deadline(state: State, gang: Gang) -> float | None:
    reservation = state.ledger.reservations.get(gang.key)
    deadlines = (
        reservation and reservation.deadline,
        gang.attempt and gang.attempt.deadline,
        gang.wait and gang.wait.retry_at,
        gang.key in state.resting and state.resting[gang.key].until,
        not gang.traits and gang.kept_until,
        min(gang.unwanted)[0] if gang.unwanted else None,
    )
    return min((deadline for deadline in deadlines if deadline and deadline > state.now), default=None)


def forget_if_over(state: State, gang: Gang) -> bool:
    if gang.standing or gang.key in state.ledger.reservations or (gang.kept_until > state.now and gang.queued_since):
        return False
    if gang.group and not gang.key.part:
        return False
    del state.gangs[gang.key]
    if gang.lineage:
        discard(state.lineages, gang.lineage, gang.key)
    discard(state.named, gang.key[:2], gang.key)
    for other in state.named.get(gang.key[:2], {}).values():
        state.unreported[other.key] = None  # One of them now speaks for the PodGroup.
    return True


def _restore(state: State, gang: Gang, group: PodGroup) -> None:
    if gang.group_uid not in (None, group.uid) and not gang.placed:
        _start_afresh(gang)
    gang.group_uid, saved = group.uid, group.saved
    gang.queued_since = saved.queued_since or gang.queued_since
    if saved.queued_since and not gang.traits:
        gang.kept_until = state.now + gang.spec.timeout
    if saved.preempted:
        gang.preempted, gang.kept_until = saved.preempted, state.now + eviction.TIME_TO_RETURN
    if not gang.standing:
        gang.successes.clear()
    for success, count in saved.successes:
        gang.record(success, max(0, count - gang.record(success, 0)))


def _start_afresh(gang: Gang) -> None:
    """A new PodGroup of the same name is new work, unless a LeaderWorkerSet has re-created its group."""
    if not (gang.lineage or (gang.evicted and gang.evicted.traits.stage)):
        gang.queued_since = gang.preempted = gang.evicted = gang.setback = None
        gang.kept_until = gang.setbacks = gang.lapses = 0
        gang.overran, gang.warned = False, frozenset()


def _adopt_run(state: State, gang: Gang) -> None:
    """Members that an earlier process or another scheduler placed are a run all the same."""
    if gang.placed and gang.run is None:
        stamps = [pod.stamp for pod in gang.placed.values() if pod.stamp]
        gang.run = max((stamp.run for stamp in stamps), default="")
        gang.started = min(state.assigned[uid].since for uid in gang.placed)
        if state.recovering:
            # A lone leader's attempt met no minimum.
            met = (stamp.minimum for stamp in stamps if stamp.size > 1 or not gang.spec.stage)
            gang.peak = gang.spec.minimum if gang.group and gang.group.saved.degraded else max(met, default=0)
            if any(stamp.backfilled for stamp in stamps):
                gang.backfilled = (gang.spec.runtime or 1) + gang.spec.grace


def _forget_earlier_runs(gang: Gang) -> None:
    """Pods that succeeded in an earlier run may still be there, and count only for their own controller."""
    if gang.successes:
        pods = gang.all_pods()
        last = max((pod.stamp.run for pod in pods if pod.stamp), default="")
        current = (pod for pod in pods if not pod.finished or not pod.stamp or pod.stamp.run == last)
        controllers = {pod.traits.controller.uid for pod in current if pod.traits.controller}
        for each in list(gang.successes):
            if each.run < last and each.run != gang.run and each.controller not in controllers:
                del gang.successes[each]


def _follow_run(state: State, gang: Gang) -> None:
    if not gang.placed:
        gang.run, gang.peak = None, 0
    elif gang.attempt:
        if gang.attempt.id == gang.run:
            gang.peak = 0
    elif not gang.missing()[0]:
        if gang.peak < gang.spec.minimum and not state.recovering:
            nodes = {state.assigned[uid].node for uid in gang.placed}
            where = nodes.pop() if len(nodes) == 1 else f"{len(nodes)} nodes"
            gang.tell("Scheduled", f"bound {len(gang.placed)} of {len(gang.members())} members to {where}")
        gang.peak = max(gang.peak, gang.spec.minimum)
        if not gang.preempted:
            gang.kept_until = 0


def _inherit(state: State, gang: Gang) -> None:
    """A group that replaces a LeaderWorkerSet's group, even under another name, takes over its room and age."""
    lost = next((loss.pod.traits.stage for loss in gang.lost.values()), None)
    stage = lost or next((traits.stage for traits in gang.traits if traits.stage), None)
    lineage = stage.lineage if stage else None
    if gang.lineage and gang.lineage != lineage:
        discard(state.lineages, gang.lineage, gang.key)
    gang.lineage = lineage
    if lineage is None:
        return
    state.lineages.setdefault(lineage, {})[gang.key] = gang
    if lost:
        gang.kept_until = max(loss.at for loss in gang.lost.values()) + gang.spec.timeout
    for other in state.lineages[lineage].values():
        if gang.lost and not gang.traits and other.traits:
            state.touch(other)
        elif other.lost and not other.traits and gang.traits:
            gang.lost, other.lost = gang.lost | other.lost, {}
            gang.queued_since, other.kept_until = other.queued_since or gang.queued_since, 0
            state.ledger.reserve(other.key, None)
            state.touch(other)


def _follow_age(state: State, gang: Gang) -> None:
    if not gang.traits:
        if state.now >= gang.kept_until:
            gang.queued_since, gang.setback, gang.setbacks = None, None, 0
    elif gang.queued_since is None and (isinstance(gang.demand, Demand) or gang.placed):
        # The pods' own times survive a restart, but are whole seconds. Our clock orders gangs within that second.
        completed = sorted([pod.created for pod in gang.members()])[: gang.spec.minimum][-1]
        gang.queued_since = (
            completed if state.recovering else round(min(max(state.now, completed), completed + 0.999), 3)
        )


def _warn(state: State, gang: Gang) -> None:
    if gang.group and (hint := gang.group.queue_hint) and hint not in state.queues.by_name and not gang.placed:
        gang.warn_once("QueueMapped", f"no GangQueue is named {hint}, so the gang is in queue {gang.spec.queue}")
    staging.warn_of_omissions(gang)
    if isinstance(gang.demand, Demand) and not gang.placed:
        nodes = state.ledger.nodes
        if unknown := [key for key in gang.spec.preferred if nodes.index and not nodes.column(key).values]:
            gang.warn_once("TopologyIgnored", f"no node has the label {unknown[0]}, so that preference has no effect")
