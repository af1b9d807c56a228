"""A gang's age is its place in line. It counts from when the gang first had its minimum of members."""

from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State


def reconcile(state: State, gang: Gang) -> None:
    """Set the gang's age once it can be tried or runs, and clear it once its members are gone for good."""
    age = gang.history.age
    if not gang.pods.traits:
        if state.now >= age.kept_until:
            set_queued_since(gang, None)
    elif age.queued_since is None and (isinstance(gang.demand, Demand) or gang.placed):
        # The pods' own times survive a restart, but are whole seconds. Our clock orders gangs within that second.
        completed = completed_at(gang)
        set_queued_since(gang, round(min(max(state.now, completed), completed + 0.999), 3))


def completed_at(gang: Gang) -> float:
    """The creation time of the member with which the gang reached its minimum."""
    return sorted([pod.created for pod in gang.pods.members()])[: gang.spec.minimum][-1]


def set_queued_since(gang: Gang, since: float | None) -> None:
    gang.history.age = gang.history.age._replace(queued_since=since)


def keep_until(gang: Gang, until: float) -> None:
    """Let the gang keep its age until this time even with no member. 0 means that no member is expected back."""
    if until != gang.history.age.kept_until:
        gang.history.age = gang.history.age._replace(kept_until=until)
