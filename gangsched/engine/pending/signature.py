"""Says which waiting gangs are so alike that one decision stands for them all.

The signature is the key of a gang's equivalence class, and must hold all that a decision reads about the gang. One
whose decision depends on its own state gets its own key.
"""

from collections.abc import Container, Hashable, Mapping

from gangsched.engine.capacity.reservation_access import may_own_room
from gangsched.engine.gangs import guesses
from gangsched.engine.pending.payer_table import PayerTable
from gangsched.engine.pending.requeue_hints import hints_of
from gangsched.engine.quota import user_limit
from gangsched.engine.state.causes import TooYoungToReserve, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.reasons import Reason

WHATEVER_RUNS = (Reason.EXCEEDS_CLUSTER, Reason.INVALID_SPEC, Reason.UNSUPPORTED)
"""The reasons that no pod's end can cure."""


def signature_of(
    state: State,
    gang: Gang,
    demand: Demand,
    wait: Wait,
    classes: Container[Hashable],
    sleepers: Mapping[str, PayerTable],
) -> Hashable:
    """`classes` are the signatures in use, and `sleepers` the sleeping gangs by queue."""
    is_unique = not hints_of(wait).isdisjoint((Change.PEERS, Change.STORAGE))
    is_unique = (
        is_unique
        or any(each.shape.devices and each.shape.devices.is_tied for each in demand.pod_sets)
        or gang.history.evicted.overran
        or gang.eviction_back_off.failures > 0
    )
    if gang.placed or is_unique or may_own_room(state, gang):
        return gang.key
    leaves_early = gang.key.namespace in state.budgets and bool(state.bookings)
    stay = (
        guesses.guessed_from(state, gang),
        gang.spec.declared,
        guesses.is_expected_to_end(gang),
        gang.spec.interruptible,
        leaves_early,
    )
    spec, hopeless = gang.spec, wait.reason in WHATEVER_RUNS
    common = demand.signature, hopeless, spec.queue, spec.priority, spec.preempts, spec.runtime, spec.grace, stay
    # A gang joins such a class if there is one, or a whole class would move whenever the cause comes and goes.
    if state.queues.limit_per_user(spec.queue) and (
        (common, gang.payer) in classes or user_limit.may_bind(state, gang, demand)
    ):
        return common, gang.payer
    # Apart from the young, the gang whose turn it is among the others can reserve.
    payers = sleepers.get(spec.queue)
    if wait.find(TooYoungToReserve) and (
        (common, "young") in classes or (payers and payers.has_other_than(gang.payer))
    ):
        return common, "young"
    return common
