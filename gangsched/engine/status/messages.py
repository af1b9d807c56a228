"""Puts the causes of a wait into words, with the numbers that matter."""

from gangsched.engine.capacity.horizon import HORIZON
from gangsched.engine.state import causes
from gangsched.engine.state.causes import Cause, Wait
from gangsched.engine.state.demand import TO_COME
from gangsched.engine.status.reservation_messages import RESERVED_FOR
from gangsched.model.commands import EvictionReason
from gangsched.model.quantities import describe, describe_amount, format_quantity
from gangsched.model.reasons import Purpose
from gangsched.model.text import counted
from gangsched.model.times import format_duration, format_time

_EVICTED_FOR = {
    EvictionReason.PRIORITY: "for their lower priority",
    EvictionReason.RECLAIM: "to reclaim its queue's guarantee",
    EvictionReason.DEGRADED: "for staying below their minimum",
    EvictionReason.INTERRUPTED: "for being interruptible",
    EvictionReason.SCAVENGER: "for being scavengers",
    EvictionReason.OVERRUN: "for overrunning inside its reservation",
}


def message_of(wait: Wait) -> str:
    # A gang that was tried in several flavors may have the same kind of cause for each.
    others = (each for each in wait.others if type(each) is not type(wait.main))
    return "; ".join(filter(None, (_main(wait.main), *map(_detail, others))))


def when_it_evicts(cause: causes.EvictsLater) -> str:
    young = cause.young_in and f"when the minRuntimeSeconds of queue {cause.young_in} have passed"
    budget = cause.budget and f"overriding the disruption budget {cause.budget}"
    why = ", ".join(filter(None, (young, budget)))
    return f"at {format_time(cause.at)}, {why}" if why else "once the binds in flight have landed"


def _main(cause: causes.Main) -> str:
    match cause:
        case causes.Blocked(_, detail) | causes.DevicesRefused(_, detail):
            return detail
        case causes.BindsRetried(why, until):
            return f"{why}; retrying until {format_time(until)}, then evicting the members just bound"
        case causes.BackedOff(_, why, until):
            return f"{why}; next try at {format_time(until)}"
        case causes.VolumesPending(claim, volume, node, others, until):
            what = f"to be bound to volume {volume}" if volume else f"for a volume to be provisioned for node {node}"
            more = f", and {others} more likewise" if others else ""
            return f"claim {claim} waits {what}{more}; room is held until {format_time(until)}"
        case causes.DevicesPending(what, until):
            return f"waits for {what}; room is held until {format_time(until)}"
        case causes.OverUserLimit(kept_for=head) if head:
            return f"{_limit(cause)}, and the user's earlier gang {head} is next to use that"
        case causes.OverLimit() | causes.OverUserLimit():
            return (
                f"{_limit(cause)}, of which {format_quantity(cause.resource, cause.left)} is neither used nor reserved"
            )
        case causes.LargerThanLimit():
            return f"{_limit(cause)}; raise the limit or shrink the gang"
        case causes.LimitUsedUpAhead(queue, resource, limit, user):
            most = describe_amount(resource, limit)
            return f"{_limited(queue, user)} is limited to {most}, which the gangs before it will use up"
        case causes.NoRoom(need, fit):
            return f"{_need(need)}; {_fit(fit, 'now')}"
        case causes.LargerThanCluster(need, fit, nodes):
            return "; ".join(filter(None, (_need(need), _fit(fit, "even on an empty cluster") if fit else None, nodes)))
        case causes.SearchGaveUp(need):
            return f"{_need(need)}; the search ended without a placement, though one may exist"
        case causes.RoomReserved():
            return _room_reserved(cause)
        case causes.NodesBooked():
            return f"would fit, but needs nodes of {cause.booking}{_way_in(cause)}"
        case causes.VictimsLeave(owners, 0):
            return f"starts once the terminating pods of {owners} have left"
        case causes.VictimsLeave():
            why = " and ".join(sorted(_EVICTED_FOR[each] for each in cause.reasons))
            return f"evicts {counted(cause.evicted, 'pod')} of {cause.owners} {why}, and starts once they have left"
        case causes.EvictedInVain(why):
            return why
        case causes.NodesRequested():
            return _nodes_requested(cause)
        case causes.AsksForNodesLater(why, until):
            return f"{why}, so it asks for nodes {f'again at {format_time(until)}' if until else 'when one has ended'}"


def _detail(cause: Cause) -> str | None:
    """The text for a further cause. Most have none, since they only say when to requeue the gang."""
    match cause:
        case causes.NoRoom() | causes.LargerThanCluster() | causes.SearchGaveUp() | causes.RoomReserved():
            return _main(cause)
        case causes.NodesBooked():
            return f"it may not use the nodes of {cause.booking}"
        case causes.StartTooFarOff(until):
            far = f"pods in its way declare that they run for more than another {format_duration(HORIZON)}"
            return f"{far}, so it reserves nothing until {format_time(until)}"
        case causes.NeverReserves():
            return "as a scavenger, it gets only what no other gang wants"
        case causes.EvictionsPaused(why, until):
            return f"{why}, so it evicts nobody until {format_time(until)}"
        case causes.DryRunOnly(evicted, owners):
            return f"a dry run would evict {counted(evicted, 'pod')} of {owners}"
        case causes.BudgetForbids(budget):
            return f"the disruption budget {budget} forbids evictions that might help"
        case causes.ReclaimsLater(queue, until):
            return f"the reclaimAfterSeconds of queue {queue} let it reclaim nothing before {format_time(until)}"
        case causes.EvictsLater():
            return f"will preempt {cause.owners} {when_it_evicts(cause)}"
        case causes.VictimsProtected():
            return "a guarantee or a system priority class protects some gangs that are in its way"
        case causes.PodsLeaveLate():
            return "pods of another scheduler have a long grace period left"
        case causes.VictimsOutrank():
            return "it may not displace a gang that a guarantee covers while another gang is owed its guarantee"
    return None


def _way_in(cause: causes.NodesBooked) -> str:
    if cause.backfill is None:
        return ""
    runtime, until = format_duration(cause.backfill[0]), format_time(cause.backfill[1])
    return f"; until {until}, being interruptible or declaring a run time of at most {runtime} would let this gang in"


def _nodes_requested(cause: causes.NodesRequested) -> str:
    request = f"ProvisioningRequest {cause.request}"
    if cause.booked_until:
        return f"{request} is provisioned, and its nodes have until {format_time(cause.booked_until)} to join"
    if cause.retrying:
        return f"the autoscaler has yet to find nodes for {request} ({cause.retrying})"
    answer = "is accepted" if cause.is_accepted else "no autoscaler has accepted yet"
    return f"has asked for nodes with {request}, which {answer}"


def _limit(cause: causes.OverLimit | causes.OverUserLimit | causes.LargerThanLimit) -> str:
    needs, limit = describe_amount(cause.resource, cause.needs), format_quantity(cause.resource, cause.limit)
    return f"needs {needs}, but {_limited(cause.queue, cause.user)} is limited to {limit}"


def _limited(queue: str, user: str | None) -> str:
    if user is None:
        return f"queue {queue}"
    return f"user {user} in queue {queue}" if user else f"in queue {queue}, what names no user in this namespace"


def _need(need: causes.Need) -> str:
    requests = describe(need.requests)
    if need.shapes > 1:
        what = f"{counted(need.count, 'member')} of {need.shapes} shapes, at least {requests} in all"
    else:
        what = f"{need.count} x {f'({requests})' if ',' in requests else requests}"
    if need.role:
        what += f" for {TO_COME}" if need.role == TO_COME else f" for the role {need.role}"
    if need.is_surplus:
        what += " for each further member"
    if need.rest:
        what += f" and {describe(need.rest)} more for minResources"
    if need.flavors:
        what += f" on {' and '.join(need.flavors)}"
    if need.topology:
        what += f" in {'its' if need.has_domain else 'one'} {need.topology.rpartition('/')[2]}"
    return f"needs {what}"


def _fit(fit: causes.Fit, when: str) -> str:
    if fit.count is None:
        text = f"that does not fit together {when}"
    elif fit.domain:
        text = f"{fit.domain} fits {fit.count} {when}"
    else:
        text = f"{fit.count or 'none'} fit{'s' * (fit.count < 2)} {when}"
    return f"{text}, limited by {fit.limited_by}" if fit.limited_by else text


def _room_reserved(cause: causes.RoomReserved) -> str:
    text = f"would fit, but gang {cause.owner} holds the room for {RESERVED_FOR[cause.purpose]}"
    if cause.until is None:
        text += ", at an unknown time"
        if cause.opens_at is None:
            return f"{text}, which no other gang may put off any further"
        return (
            f"{text}; unless a pod in its way ends first, this gang may use the room from {format_time(cause.opens_at)}"
        )
    if cause.purpose is not Purpose.STARVING:
        return f"{text}, until {format_time(cause.until)} at the latest"
    text += f" at {format_time(cause.until)}"
    if cause.backfill is None:
        return f"{text}; no run time would let this gang in"
    # Time alone rewrites no message, so this one says when it stops being true.
    runtime, until = format_duration(cause.backfill[0]), format_time(cause.backfill[1])
    return f"{text}; until {until}, a declared run time of at most {runtime} would let this gang in"
