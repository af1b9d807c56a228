"""Tracks each pod: which gang it belongs to, its standing there, and whether the ledger charges it."""

from gangsched.engine.gangs import age, ended_pods, lost_members, rejections, succeeded_members
from gangsched.engine.gangs.expected_ends import update_pod_end
from gangsched.engine.gangs.gang_key import gang_key
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.changes import Change
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod


def put_pod(state: State, pod: Pod, regroups: bool = False) -> None:
    """Apply a new or changed pod to the ledger and to its gang."""
    gang = state.gang_of.get(pod.uid)
    old = gang.pods.get(pod.uid) if gang else None
    if pod.rejected and not (old and old.rejected) and state.is_ours(pod.traits.scheduler):
        rejections.note(state, pod)
    assigned = _account(state, pod)
    # A pod stays in its gang when its workload is deleted. One that is relabelled in mid-bind stays with its attempt.
    stays = (old and old.traits == pod.traits and not regroups) or (
        gang and gang.attempt and pod.uid in gang.attempt.in_flight
    )
    key = gang.key if gang and stays else gang_key(state, pod)
    standing = _standing(state, pod, assigned)
    if gang and gang.key == key:
        refile(state, gang, pod, standing)
        return
    if gang:
        _leave(state, gang, pod.uid)
    if key:
        gang = state.gang_of[pod.uid] = state.gang(key)
        _join(state, gang, pod, standing)


def regroup(state: State, uid: str) -> None:
    """The pod's workload or PodGroup has been seen or has changed, so it may belong to another gang now."""
    gang = state.gang_of[uid]
    state.mark_dirty(gang)
    put_pod(state, gang.pods.get(uid), regroups=True)


def remove_pod(state: State, pod: Pod) -> None:
    if assigned := state.assigned.get(uid := pod.uid):
        ended_pods.note_end(state, assigned, pod if pod.node else assigned.pod)
    if gang := state.gang_of.get(uid):
        if gang.pods.standing[uid] is Standing.PLACED:
            lost_members.note(state, gang, uid)
        age.note_leaving(state, gang, uid)
        if uid in state.assigned:
            lost_members.note_gone(state, gang, uid)
        _leave(state, gang, uid)
    if assigned:
        state.ledger.release(assigned)
    if state.ledger.nominees:
        state.ledger.nominate(uid, None)


def refile(state: State, gang: Gang, pod: Pod, standing: Standing) -> None:
    """Update a pod that stays in its gang. The gang is marked dirty only if the change can affect a decision."""
    was = gang.pods.standing[pod.uid]
    old = gang.pods[was][pod.uid]
    if was is standing and old.traits == pod.traits:
        gang.pods[was][pod.uid] = pod
        same = old.shape == pod.shape and old.labels == pod.labels and old.ready_at == pod.ready_at
        must_hurry = state.queues.stops_gangs and old.deleted != pod.deleted
        if same and old.phase == pod.phase and not must_hurry:
            if standing is Standing.WAITING or old.reserved != pod.reserved or pod.nominated:
                state.unreported[gang.key] = None
            return
        if standing is Standing.PLACED and old.shape == pod.shape and gang.key not in state.reservations:
            state.unreported[gang.key] = None
            return
    else:
        if was is Standing.PLACED and standing in (Standing.LEAVING, Standing.FAILED):
            lost_members.note(state, gang, pod.uid)
        if standing in (Standing.LEAVING, Standing.FAILED):
            age.note_leaving(state, gang, pod.uid)
        # A pod that exits cleanly because it is being deleted has not done its work.
        if standing is Standing.SUCCEEDED and was < Standing.LEAVING and not _is_replaced(state, pod):
            succeeded_members.note(gang, pod)
        _disown(state, old, keeps_level=standing is Standing.PLACED)
        gang.pods.unfile(pod.uid)
        _file(state, gang, pod, standing)
    state.mark_dirty(gang)


def _account(state: State, pod: Pod) -> AssignedPod | None:
    """Charge a pod that has a node. A bind of ours stays charged until the pod is bound, or can no longer be."""
    ledger = state.ledger
    assigned = ledger.assigned.get(pod.uid)
    node = None if pod.finished else pod.node or (assigned.node if assigned and not pod.deleted else None)
    if pod.nominated or ledger.nominees:
        waits = not (node or pod.finished or pod.deleted or state.is_ours(pod.traits.scheduler))
        ledger.nominate(pod.uid, pod if waits and pod.nominated else None)
    if assigned is None:
        if node:
            ledger.charge(assigned := AssignedPod(pod, node, pod.bound_at or state.now))
            update_pod_end(state, assigned, assigned.evicting)
    elif node is None:
        gang = state.gang_of.get(pod.uid)
        if (
            gang
            and gang.pods.standing[pod.uid] is Standing.PLACED
            and (pod.phase == "Failed" or _is_replaced(state, pod))
        ):
            lost_members.note(state, gang, pod.uid)
        if gang:
            lost_members.note_gone(state, gang, pod.uid)
        ended_pods.note_end(state, assigned, pod)
        ledger.release(assigned)
        return None
    else:
        old = assigned.pod
        if node != assigned.node or old.shape != pod.shape or old.labels != pod.labels:
            ledger.recharge(assigned, pod, node)
        state.assigned.set_pod(assigned, pod)
        if not old.node:
            state.meter.add(assigned)
        if pod.deleted != old.deleted:
            ledger.changes.add(Change.PEERS)  # Topology spread no longer counts it.
        if pod.deleted != old.deleted or (old.traits != pod.traits and pod.uid not in state.gang_of):
            update_pod_end(state, assigned, assigned.evicting)
    return assigned


def _is_replaced(state: State, pod: Pod) -> bool:
    """Whether the pod is meant to run for ever, so that exiting with 0, as at a node's shutdown, is a loss."""
    if not pod.finished or not pod.traits.controller:
        return False
    return not pod.traits.finite or any(
        each.replaces_all_successes for each in state.workloads.chain(pod.namespace, pod.traits)
    )


def _standing(state: State, pod: Pod, assigned: AssignedPod | None) -> Standing:
    if pod.finished:
        return Standing.SUCCEEDED if pod.phase == "Succeeded" else Standing.FAILED
    if pod.deleted or (assigned and assigned.evicting):
        return Standing.LEAVING
    if assigned:
        return Standing.PLACED
    if not state.is_ours(pod.traits.scheduler):
        return Standing.WRONG_SCHEDULER
    return Standing.GATED if pod.gated else Standing.WAITING


def _join(state: State, gang: Gang, pod: Pod, standing: Standing) -> None:
    if standing is Standing.SUCCEEDED and not _is_replaced(state, pod):
        succeeded_members.note(gang, pod)
    _file(state, gang, pod, standing)
    state.mark_dirty(gang)


def _file(state: State, gang: Gang, pod: Pod, standing: Standing) -> None:
    gang.pods.file(pod, standing)
    if pod.traits.dialect.is_built_in:
        state.group_pods.setdefault((pod.namespace, pod.traits.group or ""), {})[pod.uid] = None
    if pod.mounts:
        state.storage.add_member(pod)
    if pod.traits.controller or pod.traits.membership:
        state.workloads.add_pod(pod)


def _disown(state: State, pod: Pod, keeps_level: bool = False) -> None:
    if not keeps_level and pod.uid in state.assigned:
        state.assigned.set_level(state.assigned[pod.uid], None)
    if pod.traits.dialect.is_built_in:
        discard(state.group_pods, (pod.namespace, pod.traits.group or ""), pod.uid)
    if pod.mounts:
        state.storage.remove_member(pod)
    if pod.traits.controller or pod.traits.membership:
        state.workloads.remove_pod(pod)


def _leave(state: State, gang: Gang, uid: str) -> None:
    _disown(state, gang.pods.get(uid))
    gang.pods.unfile(uid)
    del state.gang_of[uid]
    state.mark_dirty(gang)
