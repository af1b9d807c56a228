"""Which waiting gangs lie beyond their queue's limit, so that autoscalers buy no nodes for them. This only labels."""

from gangsched.core import quota
from gangsched.core.decisions import Wait
from gangsched.core.demand import Demand
from gangsched.core.gang import Gang
from gangsched.core.ordering import seniority
from gangsched.core.queues import Queue
from gangsched.core.state import State
from gangsched.model.groups import GangKey
from gangsched.model.quantities import format_quantity
from gangsched.model.reasons import CURED_BY_NODES, Purpose, Reason


def beyond_limits(state: State, waiting: list[Gang]) -> dict[GangKey, Wait]:
    holds = [each for each in state.ledger.reservations.values() if each.purpose is not Purpose.STARVING]
    ahead: dict[tuple[Queue, str], int] = {}
    found = {}
    for gang in sorted(waiting, key=seniority):
        demand = gang.demand
        if not (isinstance(demand, Demand) and gang.wait and gang.wait.reason in CURED_BY_NODES):
            continue
        caps = quota.limits(state, gang, demand, [each for each in holds if each.gang != gang.key])
        caps = [cap._replace(left=cap.left - ahead.get(cap[:2], 0)) for cap in caps]
        if cap := quota.exceeded(caps, demand):
            limit = f"{format_quantity(cap.resource, cap.most)} {cap.resource}"
            message = f"queue {cap.queue.name} is limited to {limit}, which the gangs before it will use up"
            found[gang.key] = Wait(Reason.QUOTA_EXCEEDED, message)
            continue
        for cap in caps:
            ahead[cap[:2]] = ahead.get(cap[:2], 0) + demand.least.get(cap.resource, 0)
    return found
