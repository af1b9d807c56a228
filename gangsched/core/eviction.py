"""Takes members off their nodes."""

from gangsched.core.gang import Gang, Standing
from gangsched.core.lifetimes import time_tenant
from gangsched.core.membership import refile
from gangsched.core.state import State
from gangsched.model.commands import Evict
from gangsched.model.pods import Pod

_TIME_TO_RETURN = 660
"""How long a gang keeps its age for members that we evicted: a Job's longest back-off, and a minute."""


def evict(state: State, gang: Gang, pods: list[Pod], cause: str) -> str:
    """The pods stop being members at once, and stay charged until they are gone. Returns how they go, for an event."""
    for pod in pods:
        tenant = state.ledger.tenants[pod.uid]
        tenant.doomed = True
        time_tenant(state, tenant)
        refile(state, gang, pod, Standing.LEAVING)
    gang.kept_until = state.now + gang.spec.grace + _TIME_TO_RETURN
    state.commands.append(Evict(gang.key, tuple(pods), cause))
    return f"evicting {len(pods)} of its pods, which may fail their workload"
