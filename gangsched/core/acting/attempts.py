"""Binding is not atomic, so each try is an attempt that is either finished or, at its timeout, undone."""

import zlib
from collections import defaultdict

from gangsched.core.acting import eviction
from gangsched.core.gangs.accounts import enlist
from gangsched.core.gangs.lifetimes import time_members
from gangsched.core.gangs.membership import put_pod, refile
from gangsched.core.placing.eligibility import eligible
from gangsched.core.records.assigned import AssignedPod, Level
from gangsched.core.records.decisions import Start, Wait
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Attempt, Gang, Standing
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.model.commands import Bind, Binding, Ground
from gangsched.model.pods import Pod, Stamp
from gangsched.model.reasons import Purpose, Reason
from gangsched.model.times import format_duration, format_time

_LONGEST_BACK_OFF = 300
_LONGEST_RETRY_PAUSE = 8


def start(state: State, gang: Gang, demand: Demand, decision: Start) -> None:
    """Charge every member in one step, and only then ask for the binds."""
    placement = decision.placement
    spec, members = gang.spec, placement.members
    if gang.attempt is None:
        # Ids sort by time. The checksum tells apart two attempts within a millisecond.
        checksum = zlib.crc32("".join(pod.uid for pod, _ in members).encode())
        # Surplus members need not start together, so each is an attempt of one.
        size = 1 if demand.partial else len(members)
        gang.attempt = Attempt(f"{int(state.now * 1000):012x}{checksum:08x}", size, state.now + spec.timeout)
    attempt = gang.attempt
    if not gang.placed:
        gang.successes = gang.credited()
        gang.run, gang.started, gang.staged = attempt.id, state.now, False
        gang.backfilled = (spec.runtime or 0) + spec.grace if decision.backfills else None

    command = state.command_id()
    bindings, queues, listed = [], (spec.queue,), Level(spec.queue, spec.priority)
    for (pod, node), (following, _) in zip(members, members[1:] + members[:1], strict=True):
        ring = following.uid if attempt.size > 1 else ""
        stamp = Stamp(attempt.id, attempt.size, ring, gang.run or "", spec.minimum, spec.queue, bool(gang.backfilled))
        binding = Binding(command, pod, node, stamp)
        bindings.append(binding)
        attempt.flying[pod.uid] = binding
        attempt.owed.pop(pod.uid, None)
        current = gang.waiting[pod.uid]
        state.ledger.charge(AssignedPod(current, node, state.now, queues, listed))
        refile(state, gang, current, Standing.PLACED)
    attempt.minimum = 0 if spec.stage and gang.missing()[0] else spec.minimum
    time_members(state, gang)
    gang.queue, gang.kept_until, gang.lapses = spec.queue, 0, 0
    gang.estimated_start = gang.preempted = gang.evicted = gang.beyond_limit = None
    enlist(state, gang)
    if placement.to_come:
        held = Reservation(gang.key, Purpose.MEMBERS_TO_COME, placement.to_come, state.now + spec.timeout)
        state.ledger.reserve(gang.key, held)
    elif not demand.partial:
        state.ledger.reserve(gang.key, None)
    dry_run_first = gang.setback is not None and len(bindings) > 1 and not demand.partial
    queued_since = gang.queued_since if gang.run == attempt.id else None
    state.commands.append(Bind(command, gang.key, tuple(bindings), gang.group, dry_run_first, queued_since))


def still_stands(state: State, bind: Bind) -> bool:
    """Whether every pod is still wanted and every node still takes it. Binds may have queued for a while."""
    ledger, gang = state.ledger, None
    for binding in bind.bindings:
        gang, row = _flying(state, binding.command, binding.pod.uid), ledger.nodes.index.get(binding.node)
        if gang is None or row is None or binding.pod.uid not in gang.placed:
            return False
        if binding.pod.mounts and state.storage.blocker(binding.pod):
            return False
        shape = gang.placed[binding.pod.uid].shape
        if not eligible(ledger.nodes, shape.nodes)[row]:
            return False
        if any(ledger.spare[row].get(name, 0) < 0 for name, _ in shape.requests):
            return False
    return gang is None or not _falls_short(gang, bind)


def _falls_short(gang: Gang, bind: Bind) -> bool:
    """Whether these are all of an attempt's binds, and members that they were to join have been lost since."""
    attempt = gang.attempt
    if not attempt or attempt.bound or attempt.owed or len(bind.bindings) < len(attempt.flying):
        return False
    return attempt.minimum > 0 and gang.missing()[0] > 0


def bound(state: State, command: int, uid: str) -> None:
    if (gang := _flying(state, command, uid)) and (attempt := gang.attempt):
        del attempt.flying[uid]
        attempt.bound.add(uid)
        attempt.deadline = state.now + gang.spec.timeout
        if not attempt.flying:
            state.touch(gang)


def not_bound(state: State, command: int, uid: str, refusal: str | None, stalled: float) -> None:
    """The pod is known to be unbound. `stalled` is how long the API server throttled the bind or was away."""
    if not (gang := _flying(state, command, uid)) or not (attempt := gang.attempt):
        return
    binding = attempt.flying.pop(uid)
    if attempt.size > 1:
        attempt.owed[uid] = binding.node
    tenant = state.assigned[uid]
    state.ledger.release(tenant)
    put_pod(state, tenant.pod)
    state.touch(gang)
    # Binds stall side by side, so only the part of this stall that is not yet counted is added.
    attempt.deadline += max(0, stalled - attempt.stalled)
    attempt.stalled = max(attempt.stalled, stalled)
    if refusal and uid in gang.waiting:
        attempt.refusal = f"the bind of pod {binding.pod.name} was refused: {refusal}"


def review(state: State, gang: Gang) -> None:
    """Finish the attempt, retry it or undo it."""
    attempt = gang.attempt
    if attempt is None:
        return
    attempt.owed = {uid: node for uid, node in attempt.owed.items() if uid in gang.waiting}
    if attempt.flying:
        return
    refusal, attempt.refusal, attempt.stalled = attempt.refusal, None, 0
    members = [gang.placed[uid] for uid in sorted(attempt.bound) if uid in gang.placed]
    if not attempt.owed or not members or not gang.missing()[0]:
        gang.attempt = None
        if members and gang.missing()[0]:
            gang.peak = max(gang.peak, attempt.minimum)  # It has started, and lost a member while it did.
        if refusal:
            back_off(state, gang, refusal)
        elif attempt.bound:
            gang.setback, gang.setbacks = None, 0
            gang.has_evicted, gang.spoilings, gang.evicts_after = False, 0, 0
    elif state.now >= attempt.deadline:
        _roll_back(state, gang, members, refusal or attempt.last_refusal)
    elif refusal:
        attempt.refusals += 1
        attempt.last_refusal = refusal
        retry_at = state.now + min(0.25 * 2**attempt.refusals, _LONGEST_RETRY_PAUSE)
        message = f"{refusal}; retrying until {format_time(attempt.deadline)}, then evicting the members just bound"
        gang.setback = Wait(Reason.BIND_FAILED, message, retry_at=retry_at)


def recover(state: State, gang: Gang) -> None:
    """Find the attempt that the last process left unfinished, if the stamps prove that there is one."""
    if not gang.waiting:
        return
    carriers: defaultdict[str, list[Stamp]] = defaultdict(list)
    for some in gang.pods:
        for pod in some.values():
            if pod.stamp:
                carriers[pod.stamp.attempt].append(pod.stamp)
    for name, stamps in sorted(carriers.items(), reverse=True):
        owed: dict[str, str | None] = {stamp.next: None for stamp in stamps if stamp.next in gang.waiting}
        if owed and 0 < stamps[0].size - len(stamps) <= len(gang.waiting):
            members = {uid for uid, pod in gang.placed.items() if pod.stamp and pod.stamp.attempt == name}
            size, minimum = stamps[0].size, stamps[0].minimum
            gang.attempt = Attempt(name, size, state.now + gang.spec.timeout, minimum, bound=members, owed=owed)
            return


def _roll_back(state: State, gang: Gang, members: list[Pod], refusal: str | None) -> None:
    gang.attempt = None
    cause = f"not all members could be bound within {format_duration(gang.spec.timeout)}"
    cause += f" ({refusal})" if refusal else ""
    how = eviction.evict(state, gang, members, cause, Ground.ROLLBACK)
    gang.tell(Reason.BIND_FAILED, f"{cause}; {how}", warning=True)
    back_off(state, gang, f"{cause}, so the {len(members)} that were bound had to go")


def back_off(state: State, gang: Gang, cause: str, reason: Reason = Reason.BIND_FAILED) -> None:
    if gang.has_evicted:
        eviction.spoil(state, gang, cause)
    gang.setbacks += 1
    retry_at = state.now + min(2 ** min(gang.setbacks, 10), _LONGEST_BACK_OFF)
    gang.setback = Wait(reason, f"{cause}; next try at {format_time(retry_at)}", retry_at=retry_at)


def _flying(state: State, command: int, uid: str) -> Gang | None:
    gang = state.gang_of.get(uid)
    binding = gang.attempt.flying.get(uid) if gang and gang.attempt else None
    return gang if binding and binding.command == command else None
