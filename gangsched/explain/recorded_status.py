"""What a running scheduler has written about its gangs: all there is to go by where the engine cannot be run."""

from collections import defaultdict

from gangsched.core.gangs.spec import choose_group, is_ours, resolve
from gangsched.core.records.decisions import Wait
from gangsched.core.records.gang import Gang
from gangsched.core.records.state import State
from gangsched.explain.answers import GangEntry
from gangsched.explain.gang_entries import as_it_ran
from gangsched.manifests.observing.observation import Observation, Told
from gangsched.model.reasons import Phase, Purpose, Reason
from gangsched.model.times import format_time

_REASONS = frozenset(Reason)


def told_of(state: State, gang: Gang, observation: Observation) -> Told | None:
    """From our PodGroup's status, or else from the conditions of the members that wait."""
    group = gang.group or choose_group(state, gang)
    if group and group.uid in observation.told:
        return observation.told[group.uid]
    said = (pod for pod in gang.waiting.values() if pod.unscheduled)
    oldest = min(said, key=lambda pod: (pod.created, pod.name), default=None)
    reason, _, message = (oldest.unscheduled.message if oldest and oldest.unscheduled else "").partition(": ")
    if reason not in _REASONS:
        return None
    phase = Phase.PENDING if gang.missing()[0] else Phase.RUNNING
    return Told(phase.value, reason, message, None, len(gang.members()), len(gang.placed))


def recall_setbacks(state: State, observation: Observation) -> None:
    """A back-off is in the scheduler's memory alone. Without it, the gang would seem about to start."""
    for gang in state.gangs.values():
        if not gang.waiting and not state.groups.get(gang.key[:2]):
            continue
        gang.group, known = choose_group(state, gang), gang.group
        told, prepares = told_of(state, gang, observation), gang.was_reserved_for(Purpose.VOLUMES)
        gang.group = known
        if told and (told.reason == Reason.BIND_FAILED or (told.reason == Reason.WAITING_FOR_VOLUMES and not prepares)):
            gang.setback = Wait(Reason(told.reason), told.message, retry_at=state.now + gang.spec.timeout)


def reserves_sooner(state: State) -> bool:
    """Whether the scheduler has reserved room for a gang that is too young for that by the policy given here."""
    born_after = state.now - state.policy.reserve_after
    young = (gang for gang in state.gangs.values() if gang.queued_since and gang.queued_since > born_after)
    return any(
        gang.shown and gang.key not in state.starving and gang.was_reserved_for(Purpose.STARVING) for gang in young
    )


def entries(state: State, observation: Observation) -> dict[Gang, GangEntry]:
    """`state` has taken in the facts, and has reviewed no gang. The oldest are first, as the order is not known."""
    found: defaultdict[float, dict[Gang, GangEntry]] = defaultdict(dict)
    for gang in state.gangs.values():
        gang.group = choose_group(state, gang)
        if not is_ours(state, gang):
            continue
        gang.spec = resolve(state, gang)
        spec = gang.spec = as_it_ran(state, gang).spec
        told = told_of(state, gang, observation) or _untold(gang)
        since = gang.group.saved.queued_since if gang.group else None
        since = since or max((pod.created for pod in gang.members()), default=None)
        found[since or observation.at][gang] = GangEntry(
            namespace=gang.key.namespace,
            name=gang.key.name,
            phase=told.phase,
            queue=told.queue or spec.queue,
            priority=spec.priority,
            minimum=spec.minimum,
            members=told.members,
            scheduled=told.scheduled,
            runtime_seconds=spec.runtime,
            queued_since=format_time(since) if since else None,
            wait_seconds=max(0, int(observation.at - since)) if since and told.reason else None,
            reason=told.reason,
            message=told.message,
            expected_start=format_time(told.estimated_start) if told.estimated_start else None,
        )
    return {gang: each for since in sorted(found) for gang, each in found[since].items()}


def _untold(gang: Gang) -> Told:
    members, placed = len(gang.members()), len(gang.placed)
    if placed and not gang.waiting:
        return Told(Phase.RUNNING.value, "", f"{placed} of {members} members are bound", None, members, placed)
    if gang.standing and not members:
        return Told((Phase.FINISHED if sum(gang.successes.values()) >= gang.spec.minimum else Phase.FAILED).value)
    return Told(Phase.PENDING.value, "", "no scheduler has said anything about it", None, members, placed)
