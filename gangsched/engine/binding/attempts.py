"""Tracks the binds of a gang that starts.

Kubernetes binds one pod at a time, so a start can fail half-way. Each start is therefore an attempt, which is either
finished or rolled back.
"""

import zlib

from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.binding.rollback import roll_back
from gangsched.engine.gangs import runs
from gangsched.engine.gangs.expected_ends import update_member_ends
from gangsched.engine.gangs.membership import put_pod, refile
from gangsched.engine.gangs.time_to_leave import time_to_leave
from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.quota import accounts
from gangsched.engine.state.assigned_pods import AssignedPod, Level
from gangsched.engine.state.decisions import Start
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import Attempt
from gangsched.engine.state.state import State
from gangsched.model.commands import Bind, Binding
from gangsched.model.pods import BindingRecord, Pod


def start(state: State, gang: Gang, demand: Demand, decision: Start) -> None:
    """Charge every member in one step, and only then ask for the binds."""
    spec, members = gang.spec, decision.placement.members
    if gang.attempt is None:
        # Ids sort by time. The checksum tells apart two attempts within a millisecond.
        checksum = zlib.crc32("".join(pod.uid for pod, _ in members).encode())
        # Surplus members need not start together, so each is an attempt of one.
        size = 1 if demand.partial else len(members)
        gang.attempt = Attempt(f"{int(state.now * 1000):012x}{checksum:08x}", size, state.now + spec.timeout)
    attempt = gang.attempt
    if not gang.placed:
        runs.begin(state, gang, attempt.id, demand, decision)

    is_first_stage = spec.is_staged and gang.missing()[0] > len(members)
    attempt.minimum = 0 if is_first_stage else spec.minimum
    command, run, bindings = state.command_id(), gang.run, []
    queues, level = (spec.queue,), Level(spec.queue, spec.priority)
    for (pod, node), (following, _) in zip(members, members[1:] + members[:1], strict=True):
        ring = following.uid if attempt.size > 1 else ""
        binding_record = BindingRecord(
            attempt.id,
            attempt.size,
            ring,
            run.id or "",
            attempt.minimum,
            spec.queue,
            gang.key in state.backfilled,
            spec.user,
        )
        attempt.in_flight[pod.uid] = binding = Binding(command, pod, node, binding_record)
        bindings.append(binding)
        attempt.owed.pop(pod.uid, None)
        current = gang.waiting[pod.uid]
        state.ledger.charge(AssignedPod(current, node, state.now, queues, level, spec.user))
        refile(state, gang, current, Standing.PLACED)
    update_member_ends(state, gang)
    accounts.note_start(state, gang)
    dry_run_first = gang.history.bind_back_off is not None and len(bindings) > 1 and not demand.partial
    queued_since = gang.queued_since if run.id == attempt.id else None
    absent = spec.queue_hint if run.id == attempt.id and spec.queue_hint not in state.queues.by_name else None
    state.commands.append(Bind(command, gang.key, tuple(bindings), gang.group, dry_run_first, queued_since, absent))


def take_over(gang: Gang, attempt: Attempt) -> None:
    """Continue an attempt that was left unfinished before a restart."""
    gang.attempt = attempt


def give_up_room(gang: Gang) -> None:
    """Another gang takes the nodes that were reserved for the binds that are being retried."""
    if gang.attempt:
        gang.attempt.owed = dict.fromkeys(gang.attempt.owed)


def is_wanted(state: State, bind: Bind) -> bool:
    """Whether every pod is still to be bound and its node still takes it. Binds may have queued for a while."""
    ledger, gang = state.ledger, None
    for binding in bind.bindings:
        gang, row = _awaiting(state, binding.pod.uid, bind.id), ledger.nodes.index.get(binding.node)
        if gang is None or row is None or binding.pod.uid not in gang.placed:
            return False
        if binding.pod.mounts and state.storage.blocker(binding.pod):
            return False
        if binding.pod.shape.devices and state.devices.claims.lack(binding.pod):
            return False
        shape = gang.placed[binding.pod.uid].shape
        if not eligible(ledger.nodes, shape.nodes)[row]:
            return False
        if any(ledger.spare[row].get(name, 0) < 0 for name, _ in shape.requests):
            return False
        if state.bookings and _is_booked(state, gang, binding.node):
            return False
    return gang is None or not _falls_short(gang, bind)


def note_bound(state: State, command: int, uid: str) -> None:
    if (gang := _awaiting(state, uid, command)) and (attempt := gang.attempt):
        del attempt.in_flight[uid]
        attempt.bound.add(uid)
        attempt.deadline = state.now + gang.spec.timeout
        if not attempt.in_flight:
            state.mark_dirty(gang)


def note_unbound(state: State, command: int, uid: str, refusal: str | None, stalled: float) -> None:
    """Release a pod whose bind was refused or withdrawn.

    `stalled` is the number of seconds for which the API server throttled the bind or was away.
    """
    if not (gang := _awaiting(state, uid, command)) or not (attempt := gang.attempt):
        return
    binding = attempt.in_flight.pop(uid)
    if attempt.size > 1:
        attempt.owed[uid] = binding.node
    assigned = state.assigned[uid]
    state.ledger.release(assigned)
    put_pod(state, assigned.pod)
    state.mark_dirty(gang)
    # Concurrent binds stall at the same time, so only the part of this stall that is not yet counted is added.
    attempt.deadline += max(0, stalled - attempt.stalled)
    attempt.stalled = max(attempt.stalled, stalled)
    if refusal and uid in gang.waiting:
        attempt.refusal = f"the bind of pod {binding.pod.name} was refused: {refusal}"


def note_pod(state: State, pod: Pod, exists: bool) -> None:
    """Settle a bind from the watch, which may show the outcome before the bind's own answer arrives."""
    gang = state.gang_of.get(pod.uid)
    if not gang or not (attempt := gang.attempt) or pod.uid not in attempt.in_flight:
        return
    if exists and pod.node == attempt.in_flight[pod.uid].node:
        attempt.bound.add(pod.uid)
        attempt.deadline = state.now + gang.spec.timeout
    if not exists or pod.node or pod.finished or pod.deleted:
        del attempt.in_flight[pod.uid]
        state.mark_dirty(gang)


def note_outage(state: State, gang: Gang, seconds: float) -> None:
    """Extend the attempt's deadline by the time for which the API server was away."""
    if gang.attempt and not gang.attempt.in_flight:
        gang.attempt.deadline += seconds
        state.mark_dirty(gang)


def reconcile(state: State, gang: Gang) -> None:
    """Once every bind has its answer, finish the attempt, retry it or roll it back."""
    attempt = gang.attempt
    if attempt is None:
        return
    attempt.owed = {uid: node for uid, node in attempt.owed.items() if uid in gang.waiting}
    if attempt.in_flight:
        return
    refusal, attempt.refusal, attempt.stalled = attempt.refusal, None, 0
    members = [gang.placed[uid] for uid in sorted(attempt.bound) if uid in gang.placed]
    if not attempt.owed or not members or not gang.missing()[0]:
        gang.attempt = None
        if members and gang.missing()[0]:
            runs.note_minimum_met(gang, attempt.minimum)  # The gang started, but lost a member meanwhile.
        if refusal:
            bind_back_off.note_failure(state, gang, refusal)
        elif attempt.bound:
            bind_back_off.note_success(gang)
    elif state.now >= attempt.deadline:
        gang.attempt = None
        roll_back(state, gang, members, refusal or attempt.last_refusal)
    elif refusal:
        attempt.refusals += 1
        attempt.last_refusal = refusal
        bind_back_off.note_refusal(state, gang, attempt, refusal)


def _is_booked(state: State, gang: Gang, node: str) -> bool:
    """Whether a booking would evict the gang from this node at once."""
    leaves_for = state.now + time_to_leave(state, gang, is_guarded=False)
    return any(
        each.since < leaves_for and node in each.amounts and not each.admits(gang.spec.queue)
        for each in state.bookings.values()
    )


def _falls_short(gang: Gang, bind: Bind) -> bool:
    """Whether the gang would be below its minimum even after these binds, because it has lost members since.

    This applies only if the command has all of the attempt's binds, so that withdrawing it leaves nothing half bound.
    """
    attempt = gang.attempt
    if not attempt or attempt.bound or attempt.owed or len(bind.bindings) < len(attempt.in_flight):
        return False
    return attempt.minimum > 0 and gang.missing()[0] > 0


def _awaiting(state: State, uid: str, command: int) -> Gang | None:
    """The gang that awaits the answer to this pod's bind."""
    gang = state.gang_of.get(uid)
    binding = gang.attempt.in_flight.get(uid) if gang and gang.attempt else None
    return gang if binding and binding.command == command else None
