"""What members tell autoscalers beside their conditions: the node that is kept for each, and their request."""

from gangsched.engine.state.gang import Gang
from gangsched.engine.state.reservations import PREPARING
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.provisioning import NAME_PREFIX
from gangsched.model.reasons import Purpose


def nominations(state: State, gang: Gang) -> tuple[tuple[Pod, str | None], ...]:
    """The members whose nominatedNodeName is out of date. It keeps a node that is being emptied from scale-down."""
    held = (state.reservations.get(gang.key, purpose) for purpose in (Purpose.VICTIMS, *PREPARING))
    planned = {pod.uid: node for each in held if each for pod, node in each.members}
    waiting = ((pod, planned.get(uid)) for uid, pod in gang.waiting.items() if pod.nominated != planned.get(uid))
    # Only newer API servers clear the field with the bind.
    bound = (pod for pod in gang.placed.values() if pod.nominated and pod.node and pod.binding_record)
    return (*waiting, *((pod, None) for pod in bound))


def consumers(gang: Gang) -> tuple[tuple[Pod, str | None], ...]:
    """The waiting members that name another request than they should. Ordinary scale-up skips a pod that names any."""
    request = gang.provisioning.request
    name = request.name if request and gang.wants_its_minimum else None
    return tuple(
        (pod, name)
        for pod in gang.waiting.values()
        if pod.consumes != name and (not pod.consumes or pod.consumes.startswith(NAME_PREFIX))
    )
