"""A held gang starts nothing, reserves nothing and keeps its age. Its own objects or its queue may hold it."""

from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.reasons import Reason


def is_held(state: State, gang: Gang) -> bool:
    """A start that has begun goes on, or the hold would leave the gang running in part."""
    spec = gang.spec
    if not (spec.hold or state.queues.stopped_by(spec.queue)):
        return False
    awaits_members = (spec.is_staged or spec.min_resources) and not gang.run.is_staged and not gang.degraded
    return not (gang.placed and (gang.attempt or awaits_members))


def why_held(state: State, gang: Gang) -> Wait:
    spec, parts = gang.spec, []
    if spec.hold:
        # A PodGroup's spec.hold cannot say who set it, but its status remembers the eviction.
        since = "it ran past its queue's maxRuntimeSeconds, and " if spec.held_for_overrun else ""
        parts.append(f"{since}it is held until `gangsched release {gang.key.name} -n {gang.key.namespace}`")
    if stopped := state.queues.stopped_by(spec.queue):
        above = "" if stopped.name == spec.queue else f", above its queue {spec.queue},"
        parts.append(f"queue {stopped.name}{above} has the stopPolicy {stopped.spec.stop_policy}")
    if (evicted := gang.history.evicted.preempted) and not spec.held_for_overrun:
        parts.append(f"it was {evicted.partition(';')[0]}")
    return blocked(Reason.HELD, "; ".join(parts))
