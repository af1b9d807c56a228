"""Reservations in the form in which they are published, and back. `recovery.py` decides which to take over."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import islice

from gangsched.engine.placement.flavor_options import in_each_flavor
from gangsched.engine.reservation import reserve
from gangsched.engine.state.demand import SPANS, Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import AmountsByNode, Gap, Reservation
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.published import HeldRoom, Holdings, NodeGroup, OwnerUids
from gangsched.model.quantities import Amounts, Tally, add, freeze
from gangsched.model.reasons import Purpose
from gangsched.model.shapes import Shape


def holdings(state: State) -> Holdings:
    """They are sorted, so that two processes which hold the same say the same."""
    every = (state.reservations.get(each.owner, purpose) for each in state.reservations for purpose in Purpose)
    rooms = [_held_room(state, each) for each in every if each and not _is_rehearsed(each)]
    paused = (gang for gang in state.gangs.values() if gang.eviction_back_off.until > state.now)
    return Holdings(
        tuple(sorted(rooms, key=lambda each: (each.owner, each.purpose))),
        tuple(sorted((owner_of(gang), gang.eviction_back_off.until) for gang in paused)),
        tuple(sorted(owner_of(gang) for gang in state.gangs.values() if gang.history.evicted.overran)),
        tuple(sorted(claim.uid for key in state.storage.overdue if (claim := state.storage.claims.get(key)))),
    )


def owner_of(gang: Gang) -> str:
    """The UID keeps a name from being guessed, and a new gang from inheriting the room of an old one of its name."""
    uid = gang.key.part or (gang.group and gang.group.uid) or min((x.uid for x in gang.owners if x.uid), default=None)
    return owner_with(gang.key, uid or min((pod.uid for pod in gang.pods.members()), default=""))


def owner_with(key: GangKey, uid: str) -> str:
    return _digest((*key, uid))


def amounts_of(held: HeldRoom) -> AmountsByNode:
    return {name: dict(group.amounts) for group in held.nodes for name in group.names}


def members_of(gang: Gang, held: HeldRoom) -> list[tuple[Pod, str]] | None:
    """The planned members. One that was replaced is stood in for by a pod that fits. None if there is no such pod."""
    unused = {_checksum(pod): pod for pod in gang.waiting.values()}
    found: list[tuple[Pod, str]] = []
    left, vacant = amounts_of(held), []
    for node, checksum in _planned(held):
        if pod := unused.pop(checksum, None):
            found.append((pod, node))
            add(left[node], pod.shape.requests, -1)
        else:
            vacant.append(node)
    taken = {pod.uid for pod, _ in found}
    spare: dict[Shape, list[Pod]] = {}
    for pod in (each for each in gang.waiting.values() if each.uid not in taken):
        spare.setdefault(pod.shape, []).append(pod)
    for node in vacant:
        if not (pods := next((each for shape, each in spare.items() if each and _fits(shape, left[node])), None)):
            return None
        found.append((pod := pods.pop(), node))
        add(left[node], pod.shape.requests, -1)
    return found


def as_reservation(gang: Gang, held: HeldRoom) -> Reservation:
    """Its room and its times, without members."""
    return Reservation(
        gang.key,
        held.purpose,
        amounts_of(held),
        held.deadline,
        since=held.since,
        is_for_resumption=held.is_for_resumption,
        evicts_at=held.evicts_at,
        start=held.start,
        overdue=held.overdue,
        gap=None if held.late_after is None else Gap(held.first_start, held.last_end, held.late_after, held.calm_since),
        blockers=frozenset(held.blockers),
        is_restored=True,
    )


def as_plan(state: State, gang: Gang, held: HeldRoom) -> Reservation | None:
    """None if the gang no longer asks for what the plan was made for."""
    demand, nodes = gang.demand, amounts_of(held)
    if not isinstance(demand, Demand) or demand.partial or held.demand != _demand_digest(gang):
        return None
    if held.has_stand_in_devices or not nodes.keys() <= state.ledger.nodes.index.keys():
        return None
    if (members := members_of(gang, held)) is None:
        return None
    flavors = {state.ledger.nodes.flavor_of(node) or "" for node in nodes}
    if forms := in_each_flavor(state, demand):
        kept_to = (each for each in forms if each.flavors and flavors <= set(each.flavors.by_shape.values()))
        demand = next(kept_to, demand.in_flavors(SPANS))
    made = replace(as_reservation(gang, held), demand=demand.signature, members=members)
    for uid in (uid for uid in held.victims if uid in state.gang_of and uid in state.assigned):
        made.victims.setdefault(state.gang_of[uid].key, []).append(uid)
    return made


def _is_rehearsed(reservation: Reservation) -> bool:
    """Such a plan lasts only until the dry run of its binds is answered."""
    return reservation.evicts_at is not None and not reservation.blockers and reservation.evicts_at <= reservation.since


def _held_room(state: State, reservation: Reservation) -> HeldRoom:
    gang = state.gangs[reservation.owner]
    on_node: dict[str, list[str]] = {}
    for pod, node in reservation.members:
        on_node.setdefault(node, []).append(_checksum(pod))
    alike: dict[tuple[Amounts, int], list[str]] = {}
    for node, amounts in sorted(reservation.amounts.items()):
        alike.setdefault((freeze(amounts), len(on_node.get(node, ()))), []).append(node)
    groups = (
        NodeGroup(tuple(names), amounts, tuple(each for name in names for each in sorted(on_node.get(name, ()))))
        for (amounts, _), names in alike.items()
    )
    gap, purpose = reservation.gap, reservation.purpose
    is_to_come = purpose is Purpose.MEMBERS_TO_COME
    return HeldRoom(
        owner=owner_of(gang),
        purpose=purpose,
        nodes=tuple(groups),
        deadline=reservation.deadline,
        demand=_demand_digest(gang) if purpose in reserve.PLANS else "",
        since=reservation.since,
        start=reservation.start,
        evicts_at=reservation.evicts_at,
        overdue=reservation.overdue,
        **(gap._asdict() if gap else {}),
        workloads=() if gang.pods.traits else tuple(_workloads(state, gang)),
        missing=gang.missing()[0] if purpose is Purpose.LOST_MEMBER else 0,
        is_for_resumption=reservation.is_for_resumption,
        has_stand_in_devices=bool(reservation.stand_ins or (is_to_come and reservation.devices)),
        blockers=tuple(sorted(reservation.blockers)) if reservation.is_firm else (),
        victims=tuple(sorted(uid for uids in reservation.victims.values() for uid in uids)),
    )


def _workloads(state: State, gang: Gang) -> Iterator[OwnerUids]:
    for each in gang.owners:
        source = state.workloads.by_key.get(each.source)
        if each.uid:
            yield OwnerUids(each.uid, source.uid if source else each.uid, each.replica)


def _planned(held: HeldRoom) -> Iterator[tuple[str, str]]:
    for group in held.nodes:
        members = iter(group.members)
        for name in group.names:
            yield from ((name, each) for each in islice(members, len(group.members) // len(group.names)))


def _fits(shape: Shape, room: Tally) -> bool:
    return all(amount <= room.get(name, 0) for name, amount in shape.requests)


def _demand_digest(gang: Gang) -> str:
    """Which nodes are eligible is left out, since every decision checks that."""
    if not isinstance(demand := gang.demand, Demand):
        return ""
    pod_sets = sorted((each.shape.requests, each.role, len(each.pods)) for each in demand.pod_sets)
    return _digest((pod_sets, demand.total, sorted(demand.roles.items()), demand.rest, demand.required))


def _checksum(pod: Pod) -> str:
    return f"{zlib.crc32(pod.uid.encode()):08x}"


def _digest(value: object) -> str:
    return blake2b(ascii(value).encode(), digest_size=12).hexdigest()
