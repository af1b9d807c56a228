"""Rebuilds the state after a restart, from binding records on pods, from status, and from marks on workloads.

These are trusted only in the first lists after the start. Users can write most of them, and trusting them later would
let users forge a gang's past at any time. Where room is reserved follows what the last process has published.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Container
from math import inf

from msgspec.structs import replace

from gangsched.engine import reconcile
from gangsched.engine.binding import attempts
from gangsched.engine.capacity.free import free_now
from gangsched.engine.capacity.reservation_access import obstacles_now
from gangsched.engine.claims import device_release, preparation
from gangsched.engine.eviction import back_off as eviction_back_off
from gangsched.engine.eviction import booked_nodes, cancel, evict
from gangsched.engine.gangs import age, ended_pods, lost_members, owners, past_runs, runs, spec, succeeded_members
from gangsched.engine.placement.constraints.pinned import Pinned
from gangsched.engine.placement.placer import Placer
from gangsched.engine.provisioning import requests
from gangsched.engine.quota.recorded_queues import RecordedQueues
from gangsched.engine.reservation import members, published, reserve
from gangsched.engine.state.decisions import Placement, Start, Victim
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import Attempt, Loss
from gangsched.engine.state.state import State
from gangsched.engine.takeover import Takeover, expected_pod, lost_pods
from gangsched.model.commands import EvictionReason, TrackPods
from gangsched.model.groups import GangKey
from gangsched.model.pods import BindingRecord, Pod
from gangsched.model.published import HeldRoom
from gangsched.model.reasons import Purpose


class Recovery:
    """Takes the place of `reconcile` until every gang in the first lists has been reconciled."""

    def __init__(self) -> None:
        self.is_finished = False
        self._put_off: set[GangKey] = set()
        self._seen: set[str] = set()
        """The UIDs of the pods that have been charged, or booked as ended."""
        self._queues = RecordedQueues()
        self._takeover: Takeover | None = None

    def reconcile(self, state: State, gang: Gang) -> None:
        self._takeover = self._takeover or Takeover(state)
        if not reconcile.read_settings(state, gang, self._queues.find):
            return
        held = self._takeover.claim(state, gang)
        _restore_run(state, gang)
        if gang.placed and not held and self._takeover.is_all_that_is_held:
            runs.note_staged(gang)
        self._book_ended_pods(state, gang)
        _restore_preemption(state, gang, held)
        _restore_attempt(state, gang)
        _restore_losses(state, gang, held.get(Purpose.LOST_MEMBER))
        if gang.placed and not gang.missing()[0]:
            runs.note_minimum_met(gang, gang.spec.minimum)  # Its start has been announced already.
        booked_nodes.restore(state, gang)
        has_an_age = gang.queued_since is not None
        reconcile.reconcile_members(state, gang)
        if gang.queued_since is not None and not has_an_age and gang.pods.traits:
            age.set_queued_since(gang, age.after_a_restart(state, gang))
        if Purpose.MEMBERS_TO_COME not in held:
            self._reserve_amounts_last(state, gang)
        _restore_preparation(state, gang, held.get(Purpose.VOLUMES) or held.get(Purpose.DEVICES))

    def finish(self, state: State) -> None:
        self.is_finished = True
        self._queues.settle(state)
        requests.recover(state)
        takeover = self._takeover = self._takeover or Takeover(state)
        state.recovered_evictions += takeover.evictions()
        self._complete_evictions(state)
        takeover.finish(state)

    def _complete_evictions(self, state: State) -> None:
        """Complete the evictions that the last process began, so that no gang is left running in part."""
        orders = {uid: (each.cause, each.reason) for each in state.recovered_evictions for uid in each.pods}
        untouched = (
            each.pods for each in state.recovered_evictions if all(_is_placed(state, uid) for uid in each.pods)
        )
        cancellable = {uid for uids in untouched for uid in uids}
        state.recovered_evictions = []
        for key in (key for key in state.suspensions.marked if state.workloads.by_key[key].suspended):
            for uid in state.workloads.pods_under(key):
                preempted = state.gang_of[uid].history.evicted.preempted
                reason = EvictionReason.PRIORITY if preempted else EvictionReason.ROLLBACK
                orders.setdefault(uid, (preempted or f"{key} was suspended before a restart", reason))
                cancellable.discard(uid)

        victims: dict[GangKey, Victim] = {}
        for uid in (uid for uid in orders if _is_placed(state, uid)):
            gang = state.gang_of[uid]
            cause, reason = orders[uid]
            force_at = state.now + state.queues.times(gang.queue).max_grace if reason.overrides_budgets else inf
            victims.setdefault(gang.key, Victim(gang.key, [], cause, reason, force_at)).pods.append(gang.placed[uid])
        evict.evict(state, list(victims.values()))
        for victim in victims.values():
            gang, uids = state.gangs[victim.gang], [pod.uid for pod in victim.pods]
            if victim.reason is not EvictionReason.ROLLBACK:
                evict.restore_preemption(state, gang, gang.history.evicted.preempted or victim.cause)
                if cancellable.issuperset(uids):
                    cancel.unless_wanted(state, gang, uids)
        if staying := tuple(pod for gang in state.gangs.values() for pod in gang.placed.values() if pod.untracked):
            state.commands.append(TrackPods(staying))

    def _book_ended_pods(self, state: State, gang: Gang) -> None:
        for pod in gang.pods.all():
            if pod.finished and pod.uid not in self._seen:
                ended_pods.recover(state, gang, pod)
            self._seen.add(pod.uid)
        past_runs.note_recovered(gang)

    def _reserve_amounts_last(self, state: State, gang: Gang) -> None:
        """Put off a reservation that may be split in any way until those for whole pods have been made."""
        is_an_amount = state.reservations.get(gang.key, Purpose.MEMBERS_TO_COME) and not gang.spec.is_staged
        if is_an_amount and gang.key not in self._put_off:
            self._put_off.add(gang.key)
            reserve.release(state, gang.key)
            state.mark_dirty(gang)


def note_decision(gang: Gang) -> None:
    gang.reserved_before = frozenset()


def was_reserved_for(gang: Gang, purpose: Purpose) -> bool:
    """Whether the status of the PodGroup or of a member shows a reservation with this purpose."""
    if gang.group and gang.group.saved.reserved_for == purpose:
        return True
    return any(pod.reserved and pod.reserved.reason == purpose for pod in gang.pods.members())


def _is_placed(state: State, uid: str) -> bool:
    return uid in state.gang_of and uid in state.gang_of[uid].placed


def _restore_run(state: State, gang: Gang) -> None:
    records = [pod.binding_record for pod in gang.placed.values() if pod.binding_record]
    # A leader that was bound alone met no minimum.
    met = (record.minimum for record in records if record.size > 1 or not gang.spec.is_staged)
    peak = gang.spec.minimum if gang.group and gang.group.saved.degraded else max(met, default=0)
    runs.adopt(state, gang, peak, any(each.backfilled for each in records))
    if gang.successes:
        # Pods that succeeded in an earlier run may still be there, and count only for their own controller.
        pods = gang.pods.all()
        last = max((pod.binding_record.run for pod in pods if pod.binding_record), default="")
        current = (pod for pod in pods if not pod.finished or not pod.binding_record or pod.binding_record.run == last)
        controllers = {pod.traits.controller.uid for pod in current if pod.traits.controller}
        succeeded_members.keep(
            gang, lambda each: each.run >= last or each.run == gang.run.id or each.controller in controllers
        )


def _restore_preemption(state: State, gang: Gang, held: Container[Purpose]) -> None:
    """Restore the gang's part in a preemption, as preemptor or as victim.

    A gang that had reserved room for its start is marked, so that it is decided before others can take that room.
    """
    if gang.waiting:
        gang.reserved_before = frozenset(each for each in reserve.PLANS if each in held or was_reserved_for(gang, each))
    if Purpose.VICTIMS in gang.reserved_before:
        eviction_back_off.note_evictions(gang)


def _restore_attempt(state: State, gang: Gang) -> None:
    """Find the attempt that the last process left unfinished, if the binding records prove that there is one."""
    if not gang.waiting:
        return
    carriers: defaultdict[str, list[BindingRecord]] = defaultdict(list)
    for pod in gang.pods.all():
        if pod.binding_record:
            carriers[pod.binding_record.attempt].append(pod.binding_record)
    for name, records in sorted(carriers.items(), reverse=True):
        owed: dict[str, str | None] = {record.next: None for record in records if record.next in gang.waiting}
        if owed and 0 < records[0].size - len(records) <= len(gang.waiting):
            bound = {
                uid for uid, pod in gang.placed.items() if pod.binding_record and pod.binding_record.attempt == name
            }
            deadline = state.now + gang.spec.timeout
            attempts.take_over(
                gang, Attempt(name, records[0].size, deadline, records[0].minimum, bound=bound, owed=owed)
            )
            return


def _restore_losses(state: State, gang: Gang, held: HeldRoom | None) -> None:
    """Restore the lost members for which room was reserved, or which were lost while no scheduler ran.

    Where the node of a pod that is gone was not published, the same amount is reserved wherever there is room.
    """
    leaving = [pod for pod in gang.pods[Standing.LEAVING].values() if pod.node]
    was_whole = (gang.group and gang.group.saved.whole) or was_reserved_for(gang, Purpose.LOST_MEMBER)
    if gang.lost or not (held or (gang.degraded and was_whole) or _is_restarting(state, gang, leaving)):
        return
    known = [*gang.placed.values(), *leaving] or list(gang.waiting.values()) or [expected_pod(state, gang)]
    recorded = (pod.binding_record.minimum for pod in leaving if pod.binding_record)
    minimum = max([gang.run.peak, *recorded]) or (gang.spec.minimum if held else 0)
    largest = max(known, key=lambda pod: sum(dict(pod.shape.requests).values()))
    lost = [(pod, pod.node or "") for pod in leaving]
    short = gang.missing()[0] if gang.placed else minimum - sum(gang.credited().values())
    lost += lost_pods(held, largest)[: max(0, short - len(lost))] if held else []
    gone = min(short - len(lost), short - (held.missing if held else 0))
    if gone > 0 and largest.shape.requests:  # With no pod and no template, its size is unknown.
        for node, amounts in members.find_room(state, gang, largest.shape.nodes, largest.shape.requests, gone).items():
            lost += [(replace(largest, uid=f"{node}-{number}"), node) for number in range(amounts["pods"])]
    left_by = state.devices.claims.left_by
    losses = (Loss(pod, node, max(state.now, pod.deleted or 0), minimum, left_by(pod)) for pod, node in lost)
    lost_members.replace_all(gang, losses)
    spec.update(state, gang)
    if held and gang.lost and gone <= 0 and {pod.uid for pod in leaving} <= set(held.blockers):
        shift = held.deadline - lost_members.deadline(state, gang)
        lost_members.replace_all(gang, [loss._replace(left_at=loss.left_at + shift) for loss in gang.lost.values()])


def _is_restarting(state: State, gang: Gang, leaving: list[Pod]) -> bool:
    """Whether the gang's workload is replacing pods that we bound, and not because we have evicted them."""
    if not any(pod.binding_record for pod in leaving) or gang.spec.suspension or gang.history.evicted.preempted:
        return False
    ordered = {uid for each in state.recovered_evictions for uid in each.pods}
    is_ours = any(pod.evicted or pod.uid in ordered for pod in leaving)
    return not is_ours and bool(gang.missing()[0] and owners.members_wanted(state, gang))


def _restore_preparation(state: State, gang: Gang, held: HeldRoom | None) -> None:
    """If room was reserved while the gang's claims were prepared, reserve it again before any gang is decided."""
    demand = gang.demand
    if gang.preparation or not isinstance(demand, Demand):
        return
    had_volumes = demand.mounting and (held or was_reserved_for(gang, Purpose.VOLUMES))
    if not (had_volumes or device_release.holds_devices(state, demand)):
        return
    obstacles = obstacles_now(state, gang)
    asked = demand.with_reserved_members(obstacles.in_the_way)
    free, planned = free_now(state, gang, demand.resources, obstacles), held and published.members_of(gang, held)
    found = free.place(Placer(state, asked, Pinned(state, asked, planned))) if planned else None
    if not isinstance(found, Placement):
        found = free.place(Placer(state, asked))
    if isinstance(found, Placement):
        decision = preparation.prepare(state, gang, asked, free, Start(found))
        preparation.begin(
            state, gang, demand, dataclasses.replace(decision, deadline=held.deadline) if held else decision
        )
