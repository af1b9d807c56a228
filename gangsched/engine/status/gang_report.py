"""Builds a gang's status. It is a pure function of the gang and its last decision."""

from gangsched.engine.gangs.next_demand import why_pod_is_blocked
from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.reservations import PREPARING, Reservation
from gangsched.engine.state.state import State
from gangsched.engine.status.lenders import promised_start
from gangsched.engine.status.member_updates import consumers, nominations
from gangsched.engine.status.messages import message_of
from gangsched.engine.status.reservation_messages import describe_attempt, describe_reservation
from gangsched.model.groups import OURS, PodGroup
from gangsched.model.pods import Pod, PodCondition
from gangsched.model.reasons import UNSCHEDULABLE_REASONS, Phase, Purpose, Reason
from gangsched.model.reports import Condition, Counts, GangEvent, MarkUnscheduled, Report
from gangsched.model.text import counted
from gangsched.model.times import format_time

_SENTENCES = {
    Reason.INSUFFICIENT_CAPACITY: "waits for room",
    Reason.EXCEEDS_CLUSTER: "is larger than the nodes that it may use",
    Reason.NO_PLACEMENT_FOUND: "waits for room, since the search found no placement",
    Reason.BEHIND_RESERVATION: "waits behind room that is reserved for another",
    Reason.WAITING_FOR_MEMBERS: "waits for its other members",
    Reason.QUOTA_EXCEEDED: "waits for quota",
    Reason.PREEMPTING: "waits for evicted pods to leave",
    Reason.WAITING_FOR_VOLUMES: "waits for volumes",
    Reason.WAITING_FOR_DEVICES: "waits for devices",
    Reason.PROVISIONING: "waits for new nodes",
    Reason.BIND_FAILED: "could not be bound, and will try again",
}
"""Pods get these fixed sentences in place of messages whose numbers change, so that they are rarely rewritten."""


def report(state: State, gang: Gang) -> Report:
    members = gang.pods.members()
    representative = min(members, key=lambda pod: (pod.created, pod.name), default=None)
    reservation = state.reservations.of(gang.key)
    in_flight = gang.attempt.in_flight if gang.attempt else {}
    successes = gang.succeeded() if members else gang.successes
    counts = Counts(
        members=len(members),
        scheduled=sum(uid not in in_flight for uid in gang.placed),
        running=sum(pod.phase == "Running" for pod in gang.placed.values()),
        succeeded=sum(successes.values()),
        failed=len(gang.pods[Standing.FAILED]),
    )
    phase = _phase(gang, counts, reservation)
    wait = None if phase in (Phase.FINISHED, Phase.FAILED) else reported_wait(gang)
    message = message_of(wait) if wait else _progress(gang, phase, counts)
    estimate = promised_start(state, gang) if wait else None
    if reservation and reservation.purpose is Purpose.STARVING:
        message += "; room is reserved for it"
    if estimate:
        message += f"; expected to start at {format_time(estimate)}"
    elif wait and (lender := gang.outlook.lender):
        message += f"; no start time is promised, since it borrows room that the guarantee of queue {lender} may take"
    if wait and gang.run.peak and not gang.missing()[0]:
        message = f"{_progress(gang, phase, counts)}; {message}"
    if gang.placed and gang.booking_ahead and gang.booking_ahead.notice:
        message += f"; {gang.booking_ahead.notice}"

    # Surplus members and replacements in flight change nothing about a gang that has met its minimum.
    whole = phase is Phase.FINISHED or (gang.run.peak >= gang.spec.minimum and not gang.missing()[0])
    cause = wait.reason.value if wait else "Binding" if phase is Phase.SCHEDULING else phase.value
    reserved = (
        PodCondition(reservation.purpose.value, describe_reservation(state, reservation)) if reservation else None
    )
    if in_flight and not whole and not reserved:
        reserved = PodCondition(Purpose.BINDING.value, describe_attempt(gang))
    conditions = (
        Condition("Scheduled", True, "Scheduled", "the minimum of members is bound")
        if whole
        else Condition("Scheduled", False, cause, message),
        Condition("Reserved", True, reserved.reason, reserved.message)
        if reserved
        else Condition("Reserved", False, "NothingHeld", "no room is held"),
        Condition("Degraded", True, "MemberLost", f"runs below its minimum of {gang.spec.minimum}: {message}")
        if gang.degraded
        else Condition("Degraded", False, "NotDegraded", "no running gang is short of members"),
        Condition("Preempted", True, "Preempted", gang.history.evicted.preempted)
        if gang.history.evicted.preempted
        else Condition("Preempted", False, "NotPreempted", "no member has been evicted since its last start"),
    )
    has_status = gang.group is not None and gang.group.dialect == OURS
    carried = ((pod, reserved if pod is representative and not has_status and reservation else None) for pod in members)
    return Report(
        gang=gang.key,
        group=_reported_group(state, gang),
        phase=phase,
        reason=wait.reason.value if wait else "",
        message=message,
        counts=counts,
        conditions=conditions,
        queued_since=gang.queued_since,
        successes=tuple(sorted(gang.successes.items())),
        representative=representative or gang.history.evicted.representative,
        # Recovery trusts this field, so it never names a queue that has turned the gang away.
        queue=gang.queue or (None if gang.spec.why_blocked else gang.spec.queue),
        waiting=GangEvent(wait.reason.value, message, warning=True) if wait and members else None,
        events=gang.events.unsent,
        estimated_start=estimate,
        guessed_start=gang.outlook.guessed_start if wait and not estimate else None,
        is_guess_pending=bool(wait and not estimate and gang.wants_its_minimum and not gang.outlook.is_guessed),
        unscheduled=_pod_conditions(state, gang, wait, representative) if wait else (),
        reserved=tuple((pod, condition) for pod, condition in carried if pod.reserved != condition),
        nominated=nominations(state, gang),
        consumers=consumers(gang),
        runs=gang.history.runs,
    )


def _phase(gang: Gang, counts: Counts, reservation: Reservation | None) -> Phase:
    if not counts.members:
        if counts.succeeded >= gang.spec.minimum:
            return Phase.FINISHED
        # A pod that we evict fails on its way out, which is no failure of a gang that is expected back.
        failed = any(not (pod.deleted and gang.history.age.kept_until) for pod in gang.pods[Standing.FAILED].values())
        return Phase.FAILED if failed and not gang.spec.suspension else Phase.PENDING
    if gang.run.peak:
        return Phase.RUNNING
    being_bound = reservation and reservation.purpose in (*PREPARING, Purpose.MEMBERS_TO_COME)
    return Phase.SCHEDULING if gang.attempt or being_bound else Phase.PENDING


def reported_wait(gang: Gang) -> Wait | None:
    """The wait to show in status. It differs from the last decision where another cause matters more to the user."""
    wait, back_off = gang.refreshed_wait, gang.history.bind_back_off
    if wait and (instead := gang.provisioning.wait):
        if wait.reason in UNSCHEDULABLE_REASONS:
            return instead if gang.provisioning.is_reported else instead.also(wait.main, *wait.others)
        if wait.reason is Reason.QUOTA_EXCEEDED and gang.provisioning.request:
            return instead
    if wait and wait.reason in UNSCHEDULABLE_REASONS and gang.outlook.beyond_limit:
        return gang.outlook.beyond_limit
    if (
        wait
        and wait.reason in (Reason.WAITING_FOR_MEMBERS, Reason.SUSPENDED)
        and back_off
        and back_off.wait.reason is Reason.BIND_FAILED
    ):
        # The members are missing because we evicted them, and that is what the user needs to know.
        return blocked(
            Reason.BIND_FAILED,
            f"{back_off.why}; {'it ' * (wait.reason is Reason.WAITING_FOR_MEMBERS)}{message_of(wait)}",
        )
    return wait


def _progress(gang: Gang, phase: Phase, counts: Counts) -> str:
    if phase is Phase.FINISHED:
        return f"{counted(counts.succeeded, 'member')} succeeded"
    if phase is Phase.FAILED:
        return f"{counted(counts.failed, 'member')} failed, and none is left"
    if phase is Phase.RUNNING:
        return f"{counts.scheduled} of {counts.members} members are bound"
    return "its members are being bound" if phase is Phase.SCHEDULING else "waits for its turn"


def _reported_group(state: State, gang: Gang) -> PodGroup | None:
    """The PodGroup whose status the gang supplies. Where several runs share one, only the newest run does."""

    def recency(each: Gang) -> tuple[float, str]:
        return max((pod.created for pod in each.pods.all()), default=0), each.key.part

    namesakes = state.named[gang.key[:2]]
    return gang.group if len(namesakes) == 1 or max(namesakes.values(), key=recency) is gang else None


def _pod_conditions(state: State, gang: Gang, wait: Wait, representative: Pod | None) -> tuple[MarkUnscheduled, ...]:
    group = gang.group
    if group is None or group.name != gang.key.name:
        where = (
            f"see the events of pod {representative.name}"
            if representative and len(gang.pods.standing) > 1
            else "see its events"
        )
    else:
        kind = "gang" if group.dialect == OURS else f"podgroups.{group.dialect.api_group}"
        where = f"see kubectl describe {kind} {group.name}"

    def condition(reported: Wait, exact: bool) -> PodCondition:
        # A gang flips between these two as room comes and goes, which must not rewrite every member.
        reason = (
            Reason.INSUFFICIENT_CAPACITY
            if reported.reason is Reason.BEHIND_RESERVATION and not exact
            else reported.reason
        )
        text = f"gang {gang.key.name} {_SENTENCES[reason]}; {where}" if reason in _SENTENCES else message_of(reported)
        return PodCondition(
            "Unschedulable" if reason in UNSCHEDULABLE_REASONS else reason.value, f"{reason}: {text}"[:1024]
        )

    common = condition(wait, exact=False)
    found = []
    for pod in gang.waiting.values():
        own = why_pod_is_blocked(state, pod) if gang.run.peak else None
        wanted = condition(own or wait, exact=True) if own or (pod is representative and group is None) else common
        if pod.unscheduled != wanted:
            found.append(MarkUnscheduled(pod, wanted))
    return tuple(found)
