"""Says which waiting gangs ask for nodes: those that only room keeps from starting, in the order of seniority.

Asking changes no decision. The gang keeps its wait for room, so it still starts, evicts or reserves as soon as it can.
Reviews therefore run only while there is nothing to decide, and status waits for them: a pod that said `Unschedulable`
even briefly could make the autoscaler buy a node for it alone.
"""

from collections import Counter

from gangsched.engine.capacity.reservation_access import Obstacles, obstacles_now
from gangsched.engine.gangs.order import seniority
from gangsched.engine.provisioning import requests
from gangsched.engine.quota import guarantees, limits
from gangsched.engine.quota.limits import Cap
from gangsched.engine.state.causes import AsksForNodesLater, LimitUsedUpAhead, OverLimit, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.state import State
from gangsched.model.provisioning import NAME_PREFIX
from gangsched.model.reasons import UNSCHEDULABLE_REASONS

MOST_PER_NAMESPACE = 32
"""Of open requests. The limit is not the cluster's, so that no tenant can use it up for the others."""
_LEAST_PAUSE, _GANGS_PER_SECOND = 1.0, 200


def note_wait(state: State, gang: Gang, wait: Wait | None) -> None:
    if (state.requests.is_served and _lacks_room_or_quota(wait)) or gang.provisioning.wait:
        state.requests.to_review[gang.key] = None


def note_changes(state: State) -> None:
    table = state.requests
    if (table.held_back or table.open) and (state.queues.has_limits or Change.QUEUES in state.changes.kinds):
        table.is_outdated = True


def note_bookings(state: State) -> None:
    if state.requests.is_served:
        state.requests.held_among = None
        for gang in state.gangs.values():
            note_wait(state, gang, gang.wait)


def next_deadline(state: State) -> float | None:
    table = state.requests
    return table.not_before if table.is_outdated and (table.held_back or table.open) else None


def next_gang(state: State) -> Gang | None:
    table = state.requests
    if not table.to_review and (due := next_deadline(state)) is not None and due <= state.now:
        table.to_review = dict.fromkeys((*table.held_back, *table.open.values()))
        table.is_outdated = False
        table.not_before = state.now + max(_LEAST_PAUSE, len(table.to_review) / _GANGS_PER_SECOND)
    while table.to_review:
        if not table.in_order:
            table.to_review = {key: None for key in table.to_review if key in state.gangs}
            gangs = sorted((state.gangs[key] for key in table.to_review), key=seniority)
            # Where quota has shrunk, the last gangs that asked give way. They go first, so that the others need not.
            table.in_order = [each.key for each in reversed(gangs) if not each.provisioning.request]
            table.in_order += [each.key for each in gangs if each.provisioning.request]
        else:
            del table.to_review[key := table.in_order.pop()]
            if gang := state.gangs.get(key):
                return gang
    return None


def review(state: State, gang: Gang) -> None:
    """Open or close the gang's request, or note why it may not have one yet."""
    table, record, demand = state.requests, gang.provisioning, gang.demand
    table.held_back.pop(gang.key, None)
    if record.is_reported or (record.request and not gang.wants_its_minimum):
        return
    if not (isinstance(demand, Demand) and _could_use_nodes(state, gang)):
        requests.close(state, gang)
        requests.show(state, gang, None)
    elif beyond := _beyond_limit(state, gang, demand):
        requests.close(state, gang)
        _hold_back(state, gang, beyond)
    elif record.request:
        requests.count_quota(state, gang)
    elif record.pause and state.now < (record.pause.retry_at or 0):
        requests.show(state, gang, record.pause)
    elif table.per_namespace[gang.key.namespace] >= MOST_PER_NAMESPACE:
        _hold_back(state, gang, Wait(AsksForNodesLater(f"its namespace has {MOST_PER_NAMESPACE} open requests", None)))
    elif not requests.send(state, gang, demand):
        requests.show(state, gang, None)


def _beyond_limit(state: State, gang: Gang, demand: Demand) -> Wait | None:
    """Why the gang could not use new nodes, once the other gangs that have asked for some have started.

    Requests that it could take the quota from do not count: those of lower priorities in its queue and, if it is within
    a guarantee, those outside that queue. Or a request that is never met would keep nodes from it for ever.
    """
    if not state.queues.has_limits:
        return None
    table = state.requests
    reserved = [each for each in Obstacles(state, gang).in_the_way if not table.quota_of.get(each.owner)]
    caps = limits.limits(state, gang, demand.resources, reserved)
    asked = Counter(
        {
            (queue.name, name): table.quota[queue.name, name]
            for queue in state.queues.path(gang.spec.queue)
            for name in demand.resources
        }
    )
    asked -= table.quota_of.get(gang.key, Counter())

    payer = gang.payer if state.queues.limit_per_user(gang.spec.queue) else None
    others = ((state.gangs[key], quota) for key, quota in (table.quota_of.items() if payer else ()) if key != gang.key)
    of_user = [quota for other, quota in others if other.payer == payer and other.spec.priority >= gang.spec.priority]

    def exceeded(caps: list[Cap], inside: Queue | None = None) -> Cap | None:
        def left(cap: Cap) -> Cap:
            if cap.payer:
                return cap.changed_by(-sum(each[cap.queue.name, cap.resource] for each in of_user))
            queue = inside if inside and len(inside.path) > len(cap.queue.path) else cap.queue
            return cap.changed_by(-asked[queue.name, cap.resource])

        return limits.exceeded(list(map(left, caps)), demand)

    if not exceeded(caps):
        return None
    for key, quota in table.quota_of.items():
        other = state.gangs[key].spec
        if other.priority < gang.spec.priority and other.queue == gang.spec.queue:
            asked -= quota
    named = reversed(guarantees.naming(state, gang, demand.least))
    within = next((q for q in named if not exceeded(limits.caps_of(state, q, q.guaranteed.items(), reserved))), None)
    cap = exceeded(caps, within)
    return cap and Wait(LimitUsedUpAhead(cap.queue.name, cap.resource, cap.most, cap.user))


def _lacks_room_or_quota(wait: Wait | None) -> bool:
    """A gang sleeps on when its quota comes back and its room does not, so its last wait may still name quota."""
    return wait is not None and (wait.reason in UNSCHEDULABLE_REASONS or isinstance(wait.main, OverLimit))


def _could_use_nodes(state: State, gang: Gang) -> bool:
    if not (state.requests.is_served and gang.wants_its_minimum and _lacks_room_or_quota(gang.wait)):
        return False
    if state.bookings and _needs_booked_nodes(state, gang):
        return False
    # Kueue, or the gang's owner, has asked already.
    return all(not pod.consumes or pod.consumes.startswith(NAME_PREFIX) for pod in gang.waiting.values())


def _needs_booked_nodes(state: State, gang: Gang) -> bool:
    """Whether a booking that keeps the gang out would also select any new node that some of its members could use."""
    booked = [set(state.booking_specs.by_name[each.name].selector) for each in obstacles_now(state, gang).booked]
    filters = gang.demand.filters if isinstance(gang.demand, Demand) else ()
    return any(
        all(selector <= {*wanted.selector, *term} for term in wanted.terms) for selector in booked for wanted in filters
    )


def _hold_back(state: State, gang: Gang, wait: Wait) -> None:
    state.requests.held_back[gang.key] = None
    requests.show(state, gang, wait)
