"""Brings a changed gang up to date: its settings, its run, its age, what it has reserved and what it needs next."""

from math import inf

from gangsched.engine.binding import attempts
from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.claims import device_release, preparation
from gangsched.engine.eviction import booked_nodes, cancel, evict, stalled, stops
from gangsched.engine.gangs import age, lost_members, next_demand, owners, past_runs, runs, spec, succeeded_members
from gangsched.engine.gangs.expected_ends import update_member_ends
from gangsched.engine.gangs.warnings import warn
from gangsched.engine.provisioning import requests
from gangsched.engine.quota import accounts
from gangsched.engine.reservation import members, reserve
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang, History
from gangsched.engine.state.state import State
from gangsched.model.groups import PodGroup


def reconcile(state: State, gang: Gang) -> None:
    if read_settings(state, gang, accounts.queue_named):
        runs.adopt(state, gang)
        reconcile_members(state, gang)


def read_settings(state: State, gang: Gang, charged_to: accounts.ChargedTo) -> bool:
    """Resolve the gang's settings and queue, and return whether the gang is ours."""
    cancel.reconcile(state, gang)
    known, last_uid = gang.group, gang.last_group_uid
    owners.update(state, gang)
    spec.update(state, gang)
    if not gang.spec.ours:
        _disown(state, gang)
        return False
    if gang.group and gang.group.uid != (known and known.uid) and not gang.key.part:
        _take_up_group(state, gang, gang.group, is_successor=last_uid not in (None, gang.group.uid))
    if accounts.charge_members(state, gang, charged_to) and (gang.pods.standing or gang.group):
        spec.update(state, gang)
    return True


def reconcile_members(state: State, gang: Gang) -> None:
    """Update everything that depends on the gang's members. Later steps read what the earlier ones write."""
    attempts.reconcile(state, gang)
    booked_nodes.reconcile(state, gang)
    runs.reconcile(state, gang)
    past_runs.reconcile(state, gang)
    for replaced in lost_members.reconcile(state, gang):
        reserve.release(state, replaced.key)
    preparation.reconcile(state, gang)
    update_member_ends(state, gang)
    accounts.list_as_running(state, gang)
    accounts.release_stranded(state, gang)
    next_demand.update(state, gang, preparation.wait_of(state, gang))
    if not isinstance(gang.demand, Demand):
        device_release.release_unneeded(state, gang)
    if not gang.wants_its_minimum:
        reserve.release_plan(state, gang)
    members.reconcile(state, gang)
    requests.reconcile(state, gang)
    age.reconcile(state, gang)
    stalled.reconcile(state, gang)
    stops.reconcile(state, gang)
    bind_back_off.reconcile(state, gang)
    warn(state, gang)


def next_deadline(state: State, gang: Gang) -> float | None:
    """When the gang must be reconciled again, even if nothing happens."""
    deadlines = (
        state.reservations.deadline(gang.key),
        gang.attempt and gang.attempt.deadline,
        gang.wait and gang.wait.retry_at,
        not gang.pods.traits and gang.history.age.kept_until,
        gang.stalls_at,
        booked_nodes.next_deadline(state, gang),
        gang.stop.due,
        gang.release_back_off.until,
        requests.next_deadline(gang),
        accounts.next_release(state, gang),
        min(gang.unwanted).cancel_at if gang.unwanted else None,
    )
    return min((deadline for deadline in deadlines if deadline and state.now < deadline < inf), default=None)


def forget_if_over(state: State, gang: Gang) -> bool:
    """Delete the gang if nothing about it needs to be remembered, and return whether it was deleted."""
    is_expected_back = gang.spec.suspension or (gang.history.age.is_kept(state.now) and gang.queued_since)
    if (
        gang.pods.standing
        or gang.key in state.reservations
        or (is_expected_back and gang.spec.ours)
        or (gang.group and not gang.key.part)
    ):
        return False
    requests.forget(state, gang)
    owners.forget(state, gang)
    state.forget(gang)
    return True


def _disown(state: State, gang: Gang) -> None:
    """Drop the demand and the reservations of a gang that is not ours."""
    next_demand.withdraw(gang)
    lost_members.replace_all(gang)
    preparation.end(state, gang)
    requests.reconcile(state, gang)
    reserve.release_plan(state, gang)
    accounts.list_as_running(state, gang)
    if not gang.placed:
        runs.end(state, gang)
    past_runs.reconcile(state, gang)
    reserve.release(state, gang.key)
    state.stalled.pop(gang.key, None)


def _take_up_group(state: State, gang: Gang, group: PodGroup, is_successor: bool) -> None:
    """Read what we once wrote in the status of a PodGroup that is new to this gang."""
    # A new PodGroup of the same name is new work, unless the same workload has re-created it.
    is_known = (each for each in gang.owners if each.uid is not None or each.replica is not None)
    if is_successor and not (gang.placed or any(not owners.is_gone(state, each) for each in is_known)):
        gang.history = History()
    saved = group.saved
    if saved.queued_since:
        age.set_queued_since(gang, saved.queued_since)
        if not gang.pods.traits:
            age.keep_until(gang, state.now + gang.spec.timeout)
    if saved.preempted:
        evict.restore_preemption(state, gang, saved.preempted)
    past_runs.restore(gang, saved.runs)
    succeeded_members.restore(gang, saved.successes)
