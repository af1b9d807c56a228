"""How long a gang is taken to run: what it declares, else its pods' deadlines, else what its queue says."""

from collections.abc import Sequence
from math import inf

from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.state import State
from gangsched.model.reasons import Reason
from gangsched.model.times import format_duration


def resolve(
    state: State, queue: str, stated: float | None, deadlines: Sequence[float | None]
) -> tuple[float | None, float | None]:
    """`Spec.runtime` and `Spec.declared`. Neither is above the queue's maximum, at which the gang is evicted."""
    times = state.queues.times(queue)
    most = times.max_runtime or inf
    deadline = max(filter(None, deadlines)) if deadlines and all(deadlines) else None
    declared = stated or (None if deadline else times.default_runtime)
    runtime = min(declared or deadline or inf, most)
    return runtime if runtime < inf else None, runtime if declared else None


def too_long(state: State, queue: str, stated: float | None) -> Wait | None:
    if not (stated and (most := state.queues.times(queue).max_runtime) and stated > most):
        return None
    allowed = f"queue {queue} allows at most {format_duration(most)} (maxRuntimeSeconds: {most:.0f})"
    return blocked(Reason.INVALID_SPEC, f"it declares a run time of {format_duration(stated)}, but {allowed}")
