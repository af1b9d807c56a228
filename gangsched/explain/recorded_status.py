"""Reads the status that a running scheduler has recorded on PodGroups and pods.

It tells what a dry run cannot work out, such as a back-off. Where too little of the cluster can be seen for a dry run,
it is the whole answer.
"""

from collections.abc import Iterator

from gangsched.explain.answers import GangEntry
from gangsched.manifests.observing.observation import Observation, RecordedStatus
from gangsched.model.events import BackOffReported, ProvisioningReported
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.reasons import Phase, Purpose, Reason
from gangsched.model.times import format_time
from gangsched.model.views import EngineView, GangView

_REASONS = frozenset(Reason)
_BACK_OFF_REASONS = (Reason.BIND_FAILED, Reason.WAITING_FOR_VOLUMES, Reason.WAITING_FOR_DEVICES)


def recorded_status(gang: GangView, observation: Observation) -> RecordedStatus | None:
    """It is read from our PodGroup's status, or else from the condition of the oldest member that waits."""
    if gang.group and gang.group.uid in observation.told:
        return observation.told[gang.group.uid]
    marked = (pod for pod in gang.waiting if pod.unscheduled)
    oldest = min(marked, key=lambda pod: (pod.created, pod.name), default=None)
    reason, _, message = (oldest.unscheduled.message if oldest and oldest.unscheduled else "").partition(": ")
    if reason not in _REASONS:
        return None
    phase = Phase.PENDING if gang.missing else Phase.RUNNING
    return RecordedStatus(phase.value, reason, message, None, len(gang.members), len(gang.placed))


def recorded_back_offs(view: EngineView, observation: Observation) -> list[BackOffReported]:
    """Only the running scheduler knows that a gang backs off. Unless it is told, a dry run would start that gang."""
    events = []
    for key in dict.fromkeys(_recorded_as(view, observation, _BACK_OFF_REASONS)):
        gang = view.gangs[key]
        status = recorded_status(gang, observation)
        if not status or status.reason not in _BACK_OFF_REASONS:
            continue
        # A gang that holds room while its volumes or devices get ready is not backing off.
        is_preparing = any(_has_recorded_reservation(gang, each) for each in (Purpose.VOLUMES, Purpose.DEVICES))
        if status.reason == Reason.BIND_FAILED or not is_preparing:
            events.append(BackOffReported(key, Reason(status.reason), status.message))
    return events


def recorded_requests(view: EngineView, observation: Observation) -> list[ProvisioningReported]:
    """Only the running scheduler asks for nodes. Unless it is told, a dry run would give them to other gangs."""
    gangs = (view.gangs[key] for key in dict.fromkeys(_recorded_as(view, observation, (Reason.PROVISIONING,))))
    return [
        ProvisioningReported(gang.key, status.message, _has_recorded_reservation(gang, Purpose.PROVISIONING))
        for gang in gangs
        if (status := recorded_status(gang, observation)) and status.reason == Reason.PROVISIONING
    ]


def has_recorded_reservation(gang: GangView) -> bool:
    return bool(gang.group and gang.group.saved.reserved_for) or any(pod.reserved for pod in gang.members)


def scheduler_reserves_sooner(view: EngineView) -> bool:
    """Whether the running scheduler has reserved room for a gang that is too young for it under the given policy."""
    young_since = view.now - view.policy.reserve_after
    for key, gang in view.gangs.items():
        is_young = gang.queued_since and gang.queued_since > young_since
        if is_young and gang.reason and _has_recorded_reservation(gang, Purpose.STARVING):
            reservation = view.reservations.get(key)
            if not reservation or reservation.purpose is not Purpose.STARVING:
                return True
    return False


def recorded_entries(view: EngineView, observation: Observation) -> dict[GangKey, GangEntry]:
    """An entry for each of our gangs. The order of the line is not recorded, so the oldest gang is first."""
    ours = [gang for gang in view.gangs.values() if gang.ours]
    ours.sort(key=lambda gang: _queued_since(gang) or observation.at)
    return {gang.key: _entry(gang, observation) for gang in ours}


def _recorded_as(view: EngineView, observation: Observation, reasons: tuple[Reason, ...]) -> Iterator[GangKey]:
    """Few gangs have these reasons, and finding them from the facts is cheaper than reading every gang."""
    for fact in observation.facts:
        if isinstance(fact, PodGroup):
            if (status := observation.told.get(fact.uid)) and status.reason in reasons:
                yield from view.gangs_named(fact.namespace, fact.name)
        elif isinstance(fact, Pod) and fact.unscheduled:
            is_marked = fact.unscheduled.message.startswith(reasons)
            if is_marked and fact.uid in view.gang_of:
                yield view.gang_of[fact.uid]


def _has_recorded_reservation(gang: GangView, purpose: Purpose) -> bool:
    if gang.group and gang.group.saved.reserved_for == purpose:
        return True
    return any(pod.reserved and pod.reserved.reason == purpose for pod in gang.members)


def _queued_since(gang: GangView) -> float | None:
    recorded = gang.group.saved.queued_since if gang.group else None
    return recorded or max((pod.created for pod in gang.members), default=None)


def _entry(gang: GangView, observation: Observation) -> GangEntry:
    status = recorded_status(gang, observation) or _status_from_pods(gang)
    settings, since = gang.reported_settings, _queued_since(gang)
    return GangEntry(
        namespace=gang.key.namespace,
        name=gang.key.name,
        phase=status.phase,
        queue=status.queue or settings.queue,
        priority=settings.priority,
        minimum=settings.minimum,
        members=status.members,
        scheduled=status.scheduled,
        runtime_seconds=settings.runtime,
        queued_since=format_time(since) if since else None,
        wait_seconds=max(0, int(observation.at - since)) if since and status.reason else None,
        reason=status.reason,
        message=status.message,
        expected_start=format_time(status.estimated_start) if status.estimated_start else None,
        guessed_start=format_time(status.guessed_start) if status.guessed_start else None,
        preempted=gang.group.saved.preempted if gang.group else None,
    )


def _status_from_pods(gang: GangView) -> RecordedStatus:
    """What the pods alone show, for a gang about which nothing is recorded."""
    members, placed = len(gang.members), len(gang.placed)
    if placed and not gang.waiting:
        return RecordedStatus(
            Phase.RUNNING.value, "", f"{placed} of {members} members are bound", None, members, placed
        )
    if gang.pods and not members:
        return RecordedStatus(
            (Phase.FINISHED if gang.succeeded >= gang.reported_settings.minimum else Phase.FAILED).value
        )
    return RecordedStatus(Phase.PENDING.value, "", "no scheduler has said anything about it", None, members, placed)
