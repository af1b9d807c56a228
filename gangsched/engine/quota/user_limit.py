"""What becomes of a gang that its user's limit holds back. `limits.py` says how much of that limit is left.

It reserves no nodes, since they would idle while colleagues wait. So that its user's later gangs do not keep it out for
ever, the oldest such gang of each user keeps its part of the limit, and nothing else.
"""

from gangsched.engine.quota import limits
from gangsched.engine.state.assigned_pods import SOME_TIME
from gangsched.engine.state.causes import NextUnderUserLimit, NotItsTurnToReserve, OverUserLimit, UserLimitReached, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import Reservation
from gangsched.engine.state.state import State
from gangsched.model.flavors import plain
from gangsched.model.quantities import freeze, total


def waits_for_own_gangs(state: State, gang: Gang, forms: list[Demand]) -> Wait | None:
    """The gang's wait if in every form nothing but the end of its user's other gangs can help it."""
    if not state.queues.limit_per_user(gang.spec.queue) or gang.key in state.reservations:
        return None
    lower = state.assigned.accounts_where(lambda each: each[1] is not None and each[1].priority < gang.spec.priority)
    for demand in forms:
        caps = limits.of_user(state, gang, demand.resources, [])
        if not limits.exceeded(limits.after(state, caps, lower), demand):
            return None
    cap = limits.exceeded(caps, demand)
    assert cap
    head = limits.kept_for(state, gang)
    numbers = cap.resource, demand.charges.get(cap.resource, 0), cap.most, max(cap.left, 0)
    wait = Wait(OverUserLimit(cap.queue.name, *numbers, gang.spec.user, head and head.gang))
    old_enough = (state.now if gang.queued_since is None else gang.queued_since) + state.policy.reserve_after
    return wait.also(retry_at=old_enough) if state.now < old_enough else _as_next(state, gang, demand, wait)


def bars_reserving(state: State, gang: Gang, demand: Demand, reserved: list[Reservation], wait: Wait) -> Wait | None:
    """The gang's wait if its user's limit does not let it reserve nodes."""
    own = state.reservations.of(gang.key)
    if (own and own.is_firm) or not (caps := limits.of_user(state, gang, demand.resources, reserved)):
        return None
    gone = state.assigned.leaving.copy()
    # A reservation outlasts the gangs that it has let in.
    for each in state.assigned.where(state.assigned.paid_by(gang.payer)) if own else ():
        if own and each.since >= own.since and each.level and each.level.priority <= gang.spec.priority:
            gone[each.slot] = True
    if not limits.exceeded(limits.after(state, caps, gone), demand):
        return None
    return _as_next(state, gang, demand, wait.also(UserLimitReached()))


def may_bind(state: State, gang: Gang, demand: Demand) -> bool:
    """False only if the gang is decided as if its user had no limit."""
    if not (caps := limits.of_user(state, gang, demand.resources, list(state.reservations))):
        return False
    most = total([demand.rest, *(pod.shape.requests for pod in demand.pods)])
    return bool(demand.open_resources) or any(cap.left < most.get(plain(cap.resource), 0) for cap in caps)


def note_wait(state: State, gang: Gang, wait: Wait | None) -> None:
    """The gang keeps its part of the limit until it starts or reserves, or turns out not to fit."""
    heads, is_next = state.user_heads, wait and wait.find(NextUnderUserLimit)
    if old := heads.of_gang.get(gang.key):
        stays = is_next.needs == old.needs if is_next else wait and (wait.contends or wait.find(NotItsTurnToReserve))
        if stays and old.payer == gang.payer:
            return
        heads.remove(old)
        state.changes.add(Change.RESERVATIONS)
    if is_next and not limits.kept_for(state, gang):
        heads.put(gang.payer, gang.key, is_next.needs)
        state.changes.add(Change.TAKEN)


def _as_next(state: State, gang: Gang, demand: Demand, wait: Wait) -> Wait:
    """Ask to be next under the limit, if the user's gangs that are expected to end would make room under it."""
    caps = limits.after(state, limits.of_user(state, gang, demand.resources, []), state.assigned.ends <= SOME_TIME)
    return wait if limits.exceeded(caps, demand) else wait.also(NextUnderUserLimit(freeze(demand.charges)))
