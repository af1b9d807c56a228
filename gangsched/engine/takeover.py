"""Takes over the reservations that a scheduler has published. Only `recovery.py` calls this.

Tenants cannot write them, but they may be out of date. So each is only a starting point, which the gang's next
decision checks like any reservation of its own, and one whose deadline has passed is ignored.
"""

from msgspec.structs import replace

from gangsched.engine.eviction import back_off as eviction_back_off
from gangsched.engine.reservation import published, reserve
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason
from gangsched.model.events import EvictionsRecovered, HoldingsPublished
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.published import HeldRoom
from gangsched.model.quantities import freeze
from gangsched.model.reasons import Purpose
from gangsched.model.runs import preempted_by

_MOST_PODS_ON_A_NODE = 1000


class Takeover:
    def __init__(self, event: HoldingsPublished, now: float) -> None:
        self._is_mirror = event.is_mirror
        self._unclaimed: dict[str, dict[Purpose, HeldRoom]] = {}
        for each in (each for each in event.holdings.rooms if each.deadline > now):
            self._unclaimed.setdefault(each.owner, {})[each.purpose] = each
        # A successor's back-offs start anew.
        self._pauses = dict(event.holdings.eviction_pauses) if event.is_mirror else {}
        self._claimed: dict[GangKey, dict[Purpose, HeldRoom]] = {}

    def claim(self, state: State, gang: Gang) -> dict[Purpose, HeldRoom]:
        """What was published for a gang whose settings have been read. Room for members to come is reserved at once."""
        if gang.key not in self._claimed and (self._unclaimed or self._pauses):
            owner = published.owner_of(gang)
            if until := self._pauses.pop(owner, None):
                eviction_back_off.take_over(gang, until)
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
        for key, held in self._claimed.items():
            if not (gang := state.gangs.get(key)):
                continue
            for each in held.values():
                if each.purpose in reserve.PLANS:
                    if (plan := published.as_plan(state, gang, each)) and _victims_leave(state, each):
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


def _victims_leave(state: State, held: HeldRoom) -> bool:
    """If their evictions went unrecorded, the gang must plan again."""
    return all(state.assigned.leaving[state.assigned[uid].slot] for uid in held.victims if uid in state.assigned)


def _mirror(state: State, gang: Gang, held: HeldRoom) -> None:
    """Show what no recovery rebuilds, such as the nodes and the deadline of binds that are being retried."""
    rebuilt, shown = state.reservations.get(gang.key, held.purpose), published.as_reservation(gang, held)
    if not rebuilt or rebuilt.amounts != shown.amounts or abs(rebuilt.deadline - shown.deadline) > 0.001:
        reserve.reserve(state, shown, beside=list(Purpose))
