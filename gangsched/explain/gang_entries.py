"""The line of gangs: their order, and the entry that tells of each."""

import dataclasses
from collections import Counter
from collections.abc import Iterable

from gangsched.core.gangs.spec import resolve
from gangsched.core.judging.ordering import pool_of
from gangsched.core.judging.reservation_text import describe_reservation
from gangsched.core.judging.room import in_the_way
from gangsched.core.records.demand import Demand, Tier
from gangsched.core.records.gang import Gang
from gangsched.core.records.reservations import Reservation
from gangsched.core.records.state import State
from gangsched.core.telling.reporting import report
from gangsched.core.waiting.line import Line
from gangsched.explain.answers import GangEntry, Hold
from gangsched.explain.dry_run import DryRun
from gangsched.model.groups import GangKey
from gangsched.model.quantities import format_quantity, total
from gangsched.model.reasons import CURED_BY_NODES, Phase, Reason
from gangsched.model.text import counted, listed
from gangsched.model.times import format_time


def quantities(amounts: Iterable[tuple[str, int]]) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in sorted(amounts) if name != "pods"}


def positions(dry_run: DryRun) -> dict[GangKey, int]:
    """Those that start now, then the order in which the others would be tried if all were woken."""
    state, line = dry_run.state, Line(dry_run.state)
    order = dict.fromkeys(dry_run.started)
    for each in state.gangs.values():
        if each.ours and isinstance(each.demand, Demand) and each.key not in order:
            line.wake(each)
    while gang := line.pop():
        order[gang.key] = None
    return {key: number for number, key in enumerate(order, 1)}


def ahead_of(state: State, gang: Gang, line: Iterable[GangKey]) -> list[Gang]:
    """Those that hold room against it, then those before it in line that want its nodes or its quota."""
    if not isinstance(gang.demand, Demand):
        return []
    pool, index = pool_of(state, gang), state.ledger.nodes.index
    limited = {queue for queue in state.queues.path(gang.spec.queue) if queue.spec.limit}

    def shares_quota(other: Gang) -> bool:
        return not limited.isdisjoint(state.queues.path(other.spec.queue))

    found = {
        other.key: other
        for held in in_the_way(state, gang)
        if shares_quota(other := state.gangs[held.gang]) or any(pool >> index[n] & 1 for n in held.held if n in index)
    }
    for key in line:
        if key == gang.key:
            break
        other = state.gangs[key]
        if isinstance(other.demand, Demand) and (pool & pool_of(state, other) or shares_quota(other)):
            found[key] = other
    return list(found.values())


def as_it_ran(state: State, gang: Gang) -> Gang:
    """The engine takes settings from members alone, so once all have ended it knows only the PodGroup's."""
    if gang.traits or not gang.standing:
        return gang
    ended = dataclasses.replace(gang, traits=Counter(pod.traits for pod in gang.all_pods()))
    return dataclasses.replace(gang, spec=resolve(state, ended))


def entry(dry_run: DryRun, gang: Gang, position: int | None) -> GangEntry:
    state = dry_run.state
    gang = as_it_ran(state, gang)
    spec, told, held = gang.spec, report(state, gang), state.ledger.reservations.get(gang.key)
    starting = dry_run.started.get(gang.key, {})
    scheduled = told.counts.scheduled - sum(pod.node is None for pod in gang.placed.values())
    if starting:
        needs = total(pod.shape.requests for pod in gang.placed.values() if pod.node is None)
    else:
        needs = gang.demand.least if isinstance(gang.demand, Demand) else {}
    waits = gang.queued_since is not None and bool(starting or told.reason)
    return GangEntry(
        namespace=gang.key.namespace,
        name=gang.key.name,
        position=position,
        phase=(Phase.PENDING if starting and not scheduled else told.phase).value,
        queue=spec.queue,
        priority=spec.priority,
        minimum=spec.minimum,
        members=told.counts.members,
        scheduled=scheduled,
        needs=quantities(needs.items()),
        runtime_seconds=spec.runtime,
        queued_since=format_time(gang.queued_since) if gang.queued_since else None,
        wait_seconds=max(0, int(state.now - (gang.queued_since or 0))) if waits else None,
        reason="" if starting else told.reason,
        message=_starting(gang, starting) if starting else told.message,
        starts_now=bool(starting),
        expected_start=format_time(told.estimated_start) if told.estimated_start and not starting else None,
        may_reserve_at=None if held or starting else _may_reserve_at(state, gang),
        reservation=_hold(state, held) if held else None,
    )


def _hold(state: State, held: Reservation) -> Hold:
    message = describe_reservation(state, held)
    return Hold(purpose=held.purpose.value, nodes=len(held.held), until=format_time(held.deadline), message=message)


def _starting(gang: Gang, placement: dict[str, str]) -> str:
    left = f"; {counted(len(gang.waiting), 'other')} must wait" if gang.waiting else ""
    return f"there is room for {counted(len(placement), 'member')} on {listed(sorted(set(placement.values())))}{left}"


def _may_reserve_at(state: State, gang: Gang) -> str | None:
    demand, wait = gang.demand, gang.shown
    if not (isinstance(demand, Demand) and demand.tier is Tier.MINIMUM and not demand.partial):
        return None
    if not wait or wait.reason not in CURED_BY_NODES - {Reason.EXCEEDS_CLUSTER}:
        return None
    at = (gang.queued_since or state.now) + state.policy.reserve_after
    return format_time(at) if at > state.now else None
