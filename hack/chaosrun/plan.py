"""Which faults strike, in which order, and which of them together."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from random import Random
from typing import NamedTuple

from hack.chaosrun import cluster_faults, process_faults, request_faults
from hack.chaosrun.stage import Stage


class Kind(NamedTuple):
    strike: Callable[[Stage, Random], Awaitable[bool]]
    share: int
    """How many there are among 500."""
    slow: bool = False
    """A round has at most one of these."""
    stops_the_clock: bool = True


KINDS = {
    "kill": Kind(process_faults.kill_in_mid_bind, 3, slow=True),
    "kill-evicting": Kind(process_faults.kill_in_mid_eviction, 3, slow=True),
    "kill-allocating": Kind(process_faults.kill_in_mid_allocation, 2, slow=True),
    "sigterm": Kind(process_faults.terminate, 2, slow=True),
    "freeze": Kind(process_faults.freeze, 2, slow=True),
    "pause": Kind(process_faults.pause, 2, slow=True),
    "lease-cut": Kind(process_faults.cut_off_the_lease, 1, slow=True),
    "api-restart": Kind(process_faults.restart_api_server, 2, slow=True),
    "silent-watch": Kind(request_faults.silent_watch, 4, slow=True),
    "forbidden-member": Kind(request_faults.forbidden_member, 6, slow=True, stops_the_clock=False),
    "stolen-room": Kind(cluster_faults.stolen_room, 4, slow=True),
    "dropped-watch": Kind(request_faults.dropped_watch, 45),
    "410": Kind(request_faults.expired_watch, 40),
    "429": Kind(request_faults.throttling, 45),
    "500": Kind(request_faults.server_error, 45),
    "lost-reply": Kind(request_faults.lost_reply, 50, stops_the_clock=False),
    "refused-bind": Kind(request_faults.refused_bind, 45, stops_the_clock=False),
    "refused-eviction": Kind(request_faults.refused_eviction, 36),
    "lost-eviction-reply": Kind(request_faults.lost_eviction_reply, 36, stops_the_clock=False),
    "refused-claim": Kind(request_faults.refused_claim, 36),
    "lost-claim-reply": Kind(request_faults.lost_claim_reply, 36, stops_the_clock=False),
    "node-removed": Kind(cluster_faults.remove_node, 15, stops_the_clock=False),
    "rival-bind": Kind(cluster_faults.rival_bind, 40, stops_the_clock=False),
}
_AT_ONCE = 6


def quotas(faults: int, kinds: Collection[str]) -> Counter[str]:
    """At least one of each kind, and at least so many in all."""
    shares = sum(KINDS[kind].share for kind in kinds)
    return Counter({kind: -(-faults * KINDS[kind].share // shares) for kind in kinds})


def rounds(wanted: Counter[str], dice: Random) -> list[list[str]]:
    """Faults that stop the clock are kept apart from the others, so that timeouts run for much of the time."""
    planned: list[list[str]] = []
    for stopping in (True, False):
        kinds = [kind for kind in sorted(wanted.elements()) if KINDS[kind].stops_the_clock == stopping]
        dice.shuffle(kinds)
        groups = [[kind] for kind in kinds if KINDS[kind].slow]
        for kind in (kind for kind in kinds if not KINDS[kind].slow):
            open_groups = [group for group in groups if len(group) < _AT_ONCE and kind not in group]
            if open_groups:
                dice.choice(open_groups).append(kind)
            else:
                groups.append([kind])
        planned += groups
    dice.shuffle(planned)
    return planned
