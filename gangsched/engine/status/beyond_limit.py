"""Finds the waiting gangs whose queue's limit will be used up by the gangs ahead of them.

Their status then says so, and autoscalers add no nodes for them. Limits are enforced in `quota/limits.py`.
"""

from gangsched.engine.quota import guarantees, limits
from gangsched.engine.state.causes import LimitUsedUpAhead, Wait
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.reasons import UNSCHEDULABLE_REASONS
from gangsched.model.usage import Payer


class LimitChecker:
    """Adds up what waiting gangs need, so it must be asked about each gang once, in the order of the line."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._ahead: dict[tuple[str, Payer | None, str], int] = {}
        """What the gangs that were checked so far need, by queue, user and resource."""

    def beyond_limit(self, gang: Gang) -> Wait | None:
        state, demand, ahead = self._state, gang.demand, self._ahead
        if not (state.queues.has_limits and isinstance(demand, Demand)):
            return None
        if not (gang.refreshed_wait and gang.refreshed_wait.reason in UNSCHEDULABLE_REASONS):
            return None
        if len(forms := guarantees.definite(state, gang)) == 1:
            demand = forms[0]
        caps = limits.limits(state, gang, demand.resources, state.reservations.firm(but=gang.key))
        if head := limits.kept_for(state, gang):
            # That gang is counted among those ahead, unless it waits for the limit.
            is_counted = (wait := state.gangs[head.gang].refreshed_wait) and wait.reason in UNSCHEDULABLE_REASONS
            kept = dict(head.needs) if is_counted else {}
            caps = [cap.changed_by(kept.get(cap.resource, 0)) if cap.payer else cap for cap in caps]
        caps = [cap.changed_by(-ahead.get(_key(cap), 0)) for cap in caps]
        if cap := limits.exceeded(caps, demand):
            return Wait(LimitUsedUpAhead(cap.queue.name, cap.resource, cap.most, cap.user))
        for cap in caps:
            ahead[_key(cap)] = ahead.get(_key(cap), 0) + demand.charges.get(cap.resource, 0)
        return None


def _key(cap: limits.Cap) -> tuple[str, Payer | None, str]:
    return cap.queue.name, cap.payer, cap.resource
