"""Takes over the reservations that a scheduler has published. Only `recovery.py` calls this.

Tenants cannot write them, but they may be out of date. So each is only a starting point, which the gang's next
decision checks like any reservation of its own, and one whose deadline has passed is ignored.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.engine.eviction import back_off as eviction_back_off
from gangsched.engine.eviction import evict
from gangsched.engine.gangs import owners
from gangsched.engine.gangs.gang_key import key_of_workload
from gangsched.engine.reservation import published, reserve
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Owner
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason
from gangsched.model.events import EvictionsRecovered, HoldingsPublished
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod, Traits
from gangsched.model.published import HeldRoom
from gangsched.model.quantities import freeze
from gangsched.model.reasons import Purpose
from gangsched.model.runs import preempted_by
from gangsched.model.shapes import Shape
from gangsched.model.workloads import Workload

_FOR_MEMBERS = (Purpose.LOST_MEMBER, Purpose.MEMBERS_TO_COME)
_MOST_PODS_ON_A_NODE = 1000


class Takeover:
    def __init__(self, state: State) -> None:
        event, state.published = state.published, HoldingsPublished()
        self._is_mirror = event.is_mirror
        self.is_all_that_is_held = event.is_mirror and not event.holdings.omitted
        """A successor cannot tell room that was given up from room that had yet to be published."""
        self._unclaimed: dict[str, dict[Purpose, HeldRoom]] = {}
        for each in (each for each in event.holdings.rooms if each.deadline > state.now):
            self._unclaimed.setdefault(each.owner, {})[each.purpose] = each
        # A successor's back-offs start anew.
        self._pauses = dict(event.holdings.eviction_pauses) if event.is_mirror else {}
        if overdue := set(event.holdings.overdue_claims) if event.is_mirror else None:
            state.storage.overdue.update(key for key, each in state.storage.claims.items() if each.uid in overdue)
        self._overran = set(event.holdings.overran)
        self._claimed: dict[GangKey, dict[Purpose, HeldRoom]] = {}
        _find_gangs_without_members(state, [each for some in self._unclaimed.values() for each in some.values()])

    def claim(self, state: State, gang: Gang) -> dict[Purpose, HeldRoom]:
        """What was published for a gang whose settings have been read. Room for members to come is reserved at once."""
        if gang.key not in self._claimed and (self._unclaimed or self._pauses or self._overran):
            owner = published.owner_of(gang)
            if until := self._pauses.pop(owner, None):
                eviction_back_off.take_over(gang, until)
            if owner in self._overran:
                evict.restore_overrun(gang)
            if held := self._unclaimed.pop(owner, None):
                self._claimed[gang.key] = held
                if (to_come := held.get(Purpose.MEMBERS_TO_COME)) and not to_come.has_stand_in_devices:
                    reserve.reserve(state, published.as_reservation(gang, to_come))
        return self._claimed.get(gang.key, {})

    def evictions(self) -> list[EvictionsRecovered]:
        """A reader may not see the record of evictions, and learns here of the victims that have yet to terminate."""
        why = "which waits for it to leave"
        return [
            EvictionsRecovered(plan.victims, preempted_by(key, why), EvictionReason.PRIORITY)
            for key, held in self._claimed.items()
            if self._is_mirror and (plan := held.get(Purpose.VICTIMS)) and plan.victims
        ]

    def finish(self, state: State) -> None:
        """Reserve the plans, once all gangs have their demands and all victims are known to leave."""
        if self._is_mirror and self._unclaimed:
            # Nothing else shows that a PodGroup is ours while it has no pods, and their workload is not watched.
            keys = _keys_of_groups(state)
            self._claimed |= {keys[owner]: held for owner, held in self._unclaimed.items() if owner in keys}
        for key, held in self._claimed.items():
            if not (gang := state.gangs.get(key)):
                continue
            for each in held.values():
                if each.purpose in reserve.PLANS:
                    if (plan := published.as_plan(state, gang, each)) and _victims_leave(state, each):
                        plan.is_mirrored = self._is_mirror
                        reserve.reserve(state, plan, beside=[Purpose.PROVISIONING])
                elif self._is_mirror:
                    _mirror(state, gang, each)


def lost_pods(held: HeldRoom, like: Pod) -> list[tuple[Pod, str]]:
    """A pod for each lost member whose room is held, with its node. They share each node's amounts."""
    found = []
    for node, amounts in published.amounts_of(held).items():
        count = min(amounts.get("pods", 1), _MOST_PODS_ON_A_NODE)
        for number in range(count):
            share = freeze({name: (amount + number) // count for name, amount in amounts.items()})
            found.append((replace(like, uid=f"{node}+{number}", shape=replace(like.shape, requests=share)), node))
    return found


def expected_pod(state: State, gang: Gang) -> Pod:
    """What the members of a gang that has none will be like."""
    made = (each.template.pod for each in owners.parts(state, gang, ()) if each.is_own)
    traits = Traits(scheduler=state.policy.scheduler_names[0], group=gang.group.name if gang.group else None)
    pod = next(filter(None, made), Pod("", gang.key.namespace, gang.key.name, Shape(()), traits))
    return replace(pod, traits=next(iter(owners.template_traits(state, gang)), pod.traits))


def _find_gangs_without_members(state: State, rooms: list[HeldRoom]) -> None:
    """Room belongs to the workload, which may be about to create all its pods again."""
    if not (rooms := [each for each in rooms if each.workloads and each.purpose in _FOR_MEMBERS]):
        return
    by_uid = {each.uid: each for each in state.workloads.by_key.values()}
    keys = _keys_of_groups(state)
    for held in rooms:
        found = [
            (by_uid[x.top], by_uid.get(x.source, by_uid[x.top]), x.replica) for x in held.workloads if x.top in by_uid
        ]
        for top, source, replica in found:
            keys |= {published.owner_with(key, key.part or top.uid): key for key in _keys_of(top, source, replica)}
        if found and (key := keys.get(held.owner)) and not (gang := state.gang(key)).pods.traits:
            owners.restore(state, gang, tuple(Owner(top.key, source.key, at, top.uid) for top, source, at in found))
            reserve.reserve(state, published.as_reservation(gang, held))
            state.mark_dirty(gang)


def _keys_of_groups(state: State) -> dict[str, GangKey]:
    groups = ((GangKey(*name), each.uid) for name, some in state.groups.items() for each in some.values())
    return {published.owner_with(key, uid): key for key, uid in groups}


def _keys_of(top: Workload, source: Workload, replica: int | None) -> Iterator[GangKey]:
    """The keys that `gang_key` could give the workload's pods."""
    yield from (key_of_workload(top), key_of_workload(source))
    yield GangKey(top.namespace, f"{source.kind}/{source.name}/{replica}", top.uid)
    for group in {each.pod.traits.group for each in source.templates if each.pod and each.pod.traits.group}:
        yield GangKey(top.namespace, group, top.uid if top.is_periodic else "")


def _victims_leave(state: State, held: HeldRoom) -> bool:
    """If their evictions went unrecorded, the gang must plan again."""
    return all(state.assigned.leaving[state.assigned[uid].slot] for uid in held.victims if uid in state.assigned)


def _mirror(state: State, gang: Gang, held: HeldRoom) -> None:
    """Show what no recovery rebuilds, such as the nodes and the deadline of binds that are being retried."""
    rebuilt, shown = state.reservations.get(gang.key, held.purpose), published.as_reservation(gang, held)
    if not rebuilt or rebuilt.amounts != shown.amounts or abs(rebuilt.deadline - shown.deadline) > 0.001:
        reserve.reserve(state, shown, beside=list(Purpose))
