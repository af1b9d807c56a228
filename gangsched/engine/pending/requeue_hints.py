"""Says which changes could end each cause of a wait, as kube-scheduler's queueing hints do.

A sleeping gang is woken only by these changes, by an alarm, or by a change to the gang itself.
"""

from functools import cache
from typing import NamedTuple

from gangsched.engine.capacity.nearby import EVERYWHERE, confines
from gangsched.engine.gangs.order import pool_of
from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.preemption.candidates import may_have_victims
from gangsched.engine.preemption.preemption import may_keep_room
from gangsched.engine.state import causes
from gangsched.engine.state.causes import Cause, Wait
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import TO_COME, Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State

_FOR_ROOM = {Change.NODES, Change.QUEUES, Change.FIT}

HINTS: dict[type[Cause], set[Change]] = {
    causes.Blocked: set(),
    causes.BindsRetried: set(),
    causes.BackedOff: set(),
    causes.VolumesPending: set(),
    causes.DevicesPending: set(),
    causes.DevicesRefused: {Change.NODES},
    causes.OverLimit: {Change.NODES, Change.QUEUES, Change.ROOM, Change.RESERVATIONS},
    causes.OverUserLimit: {Change.NODES, Change.QUEUES},  # The line also wakes it when its user's use changes.
    causes.LargerThanLimit: {Change.NODES, Change.QUEUES},
    causes.LimitUsedUpAhead: set(),
    causes.NoRoom: _FOR_ROOM,
    causes.LargerThanCluster: {Change.NODES},
    causes.SearchGaveUp: _FOR_ROOM | {Change.ROOM, Change.STORAGE, Change.CLAIMS, Change.RESERVATIONS},
    causes.RoomReserved: _FOR_ROOM | {Change.RESERVATIONS, Change.ENDS},
    causes.NodesBooked: _FOR_ROOM | {Change.RESERVATIONS},
    causes.VictimsLeave: _FOR_ROOM | {Change.COVER, Change.ROOM, Change.ENDS, Change.CLAIMS, Change.RESERVATIONS},
    causes.EvictedInVain: set(),
    causes.NodesRequested: set(),
    causes.AsksForNodesLater: set(),
    causes.NeedsRoomAnywhere: {Change.ROOM},
    causes.OtherPodsForbid: {Change.PEERS, Change.STORAGE, Change.CLAIMS},
    causes.DevicesForbid: {Change.CLAIMS, Change.COVER, Change.ROOM, Change.RESERVATIONS},
    causes.VolumesForbid: {Change.STORAGE},
    causes.TooLongToBackfill: {Change.RESERVATIONS},
    causes.ReserverMayYield: {Change.COVER},
    causes.EvictionsPaused: set(),
    causes.PodsLeaveAnyway: {Change.ROOM, Change.COVER},
    causes.DryRunOnly: {Change.ROOM, Change.COVER, Change.BUDGETS},
    causes.TooFewVictims: {Change.ROOM},
    causes.VictimsProtected: {Change.COVER},
    causes.BudgetForbids: {Change.BUDGETS, Change.COVER},
    causes.ReclaimsLater: set(),
    causes.EvictsLater: _FOR_ROOM | {Change.RESERVATIONS, Change.ROOM, Change.ENDS, Change.COVER, Change.BUDGETS},
    causes.PodsLeaveLate: set(),
    causes.VictimsOutrank: {Change.COVER},
    causes.TooYoungToReserve: set(),
    causes.NeverReserves: set(),
    causes.StartTooFarOff: set(),
    causes.UserLimitReached: {Change.ROOM, Change.ENDS, Change.RESERVATIONS},
    causes.NextUnderUserLimit: set(),
    causes.NotItsTurnToReserve: {Change.RESERVATIONS},
    causes.PodsMustEnd: {Change.ROOM, Change.ENDS, Change.RESERVATIONS},
}

_MOST_ROWS_CHECKED, _MOST_DEPARTURES_CHECKED = 8, 64


def hints_of(wait: Wait) -> frozenset[Change]:
    """The changes that could end any cause of this wait."""
    return _union(type(wait.main), *map(type, wait.others))


def may_have_ended(state: State, gang: Gang, wait: Wait) -> bool:
    """Whether the latest changes could have ended the gang's wait."""
    changes, hints = state.changes.kinds, hints_of(wait)
    if wait.is_paused(state.now):
        return False
    ending = wait.find(causes.PodsMustEnd)
    if ending and ending.is_local and not departures_concern(state, gang.spec.queue, pool_of(state, gang)):
        return not hints.isdisjoint(changes - {Change.ROOM, Change.ENDS})
    if not hints.isdisjoint(changes):
        return True
    if Change.FIT in hints and _freed_room_fits(state, gang):
        return True
    return (Change.FIT in hints or Change.ROOM in hints) and _may_count_on_leavers(state, gang)


def departures_concern(state: State, queue: str, pool: int) -> bool:
    """Whether a pod that uses this pool's nodes or this queue's quota has left, or has a new expected end."""
    if len(state.changes.departed) > _MOST_DEPARTURES_CHECKED:
        return True
    queues, index = state.queues, state.ledger.nodes.index
    bounded = {each for each in queues.path(queue) if each.has_limits or each.guaranteed}
    return any(
        names is None or (node in index and pool >> index[node] & 1) or bounded.intersection(queues.charged(names))
        for node, names in state.changes.departed
    )


class WakeScope(NamedTuple):
    """Rules out, with no look at the gang, that changes on other nodes have ended its wait."""

    nodes: int = EVERYWHERE
    from_afar: frozenset[Change] = frozenset()
    """The hints that count wherever the change is."""


def wake_scope_of(state: State, gang: Gang, demand: Demand, wait: Wait) -> WakeScope:
    """It holds until nodes or queues change, which wakes the gang."""
    ending = wait.find(causes.PodsMustEnd)
    if not ending or not ending.is_local:
        return WakeScope()
    return WakeScope(confines(state, gang, demand), hints_of(wait) - {Change.ROOM, Change.ENDS, Change.RESERVATIONS})


def changed_nodes(state: State) -> int:
    """The nodes on which room, an expected end or a reservation has changed, as one bit for each row."""
    changes, index = state.changes, state.ledger.nodes.index
    if changes.reserved is None or not changes.kinds.isdisjoint((Change.NODES, Change.QUEUES)):
        return EVERYWHERE
    names = changes.reserved.union(node for node, _ in changes.departed)
    return sum(1 << index[name] for name in names) if index.keys() >= names else EVERYWHERE


@cache
def _union(*cause_types: type[Cause]) -> frozenset[Change]:
    return frozenset(change for each in cause_types for change in HINTS[each])


def _freed_room_fits(state: State, gang: Gang) -> bool:
    demand, ledger, freed = gang.demand, state.ledger, state.changes.freed
    if not freed:
        return False
    if len(freed) > _MOST_ROWS_CHECKED or not isinstance(demand, Demand) or may_have_victims(state, gang):
        return True
    return any(
        all(ledger.spare[row].get(name, 0) >= amount for name, amount in pod_set.shape.requests)
        and (pod_set.role == TO_COME or eligible(ledger.nodes, pod_set.shape.nodes)[row])
        for pod_set in demand.pod_sets
        for row in freed
    )


def _may_count_on_leavers(state: State, gang: Gang) -> bool:
    """A pod that begins to leave frees nothing yet, but a plan can count on its room from then on."""
    if Change.ENDS not in state.changes.kinds or not state.assigned.some_leave:
        return False
    return may_have_victims(state, gang) or may_keep_room(state, gang, state.assigned.leavers())
