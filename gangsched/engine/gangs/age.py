"""A gang's age is its place in line. It counts from when the gang first had its minimum of members."""

from gangsched.engine.gangs import holds, owners
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.commands import EvictionReason


def reconcile(state: State, gang: Gang) -> None:
    """Set the gang's age once it can be tried or runs, and clear it once its members are gone for good."""
    age, is_suspended = gang.history.age, gang.spec.suspension is not None
    if age.is_suspended != is_suspended:
        # After a resumption its pods are expected back, unless the workload's own record of its age will do.
        returns = owners.members_wanted(state, gang) and age.queued_since != recorded(state, gang)
        kept_until = max(age.kept_until, state.now + gang.spec.timeout) if returns else age.kept_until
        gang.history.age = age = age._replace(is_suspended=is_suspended, kept_until=kept_until)
    if not gang.pods.traits:
        set_queued_since(gang, (age.queued_since or recorded(state, gang)) if age.is_kept(state.now) else None)
    elif age.queued_since is None and (isinstance(gang.demand, Demand) or gang.placed or _is_only_held(state, gang)):
        set_queued_since(gang, recorded(state, gang) or _in_order_of_arrival(state, _completed_at(gang)))


def _in_order_of_arrival(state: State, completed: float) -> float:
    """The pods' own times survive a restart, but are whole seconds. Our clock orders gangs within that second.

    Gangs that are seen together, or late, are put a millisecond apart.
    """
    since = min(max(state.now, completed), completed + 0.9)
    if state.now != completed and since <= state.latest_age < completed + 1:
        since = min(state.latest_age + 0.001, completed + 0.999)
    state.latest_age = round(since, 3)
    return state.latest_age


def note_leaving(state: State, gang: Gang, uid: str) -> None:
    """A workload brings its waiting members back, or else is suspended, which may be seen only after they go."""
    if uid in gang.waiting and not gang.placed and gang.queued_since and owners.tops(state, gang):
        keep_until(gang, max(gang.history.age.kept_until, state.now + gang.spec.timeout))


def _is_only_held(state: State, gang: Gang) -> bool:
    return holds.is_held(state, gang) and not gang.spec.why_blocked and len(gang.waiting) >= gang.missing()[0]


def recorded(state: State, gang: Gang) -> float | None:
    """The age that we wrote on its workload when we suspended that. Users can forge it, but not beyond its creation."""
    tops = owners.tops(state, gang)
    if not gang.owners:
        # A pod that is a gang by itself has the age of its workload, unless that runs a long series of them.
        found = (state.workloads.top(gang.key.namespace, traits) for traits in gang.pods.traits)
        tops = [each for each in found if each and not each.replaced_successes]
    return min((min(max(top.queued_since, top.created), state.now) for top in tops if top.queued_since), default=None)


def after_a_restart(state: State, gang: Gang) -> float:
    """The age of a gang with no PodGroup to keep it in. If its pods may replace others, it is its workload's."""
    replaced = (top.created for top in owners.tops(state, gang) if top.failed or top.replicas is not None)
    return recorded(state, gang) or min(filter(None, replaced), default=_completed_at(gang))


def after_eviction(state: State, gang: Gang, reason: EvictionReason) -> float | None:
    """A gang that has had its queue's whole maximum queues as new. Any other victim keeps its place."""
    return round(state.now, 3) if reason is EvictionReason.MAX_RUNTIME else gang.queued_since


def _completed_at(gang: Gang) -> float:
    """The creation time of the member with which the gang reached its minimum."""
    return sorted([pod.created for pod in gang.pods.members()])[: gang.spec.minimum][-1]


def set_queued_since(gang: Gang, since: float | None) -> None:
    if since != gang.queued_since:
        gang.history.age = gang.history.age._replace(queued_since=since)


def keep_until(gang: Gang, until: float) -> None:
    """Let the gang keep its age until this time even with no member. 0 means that no member is expected back."""
    if until != gang.history.age.kept_until:
        gang.history.age = gang.history.age._replace(kept_until=until)
