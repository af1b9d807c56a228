"""Works out what a gang should have placed next, or which members it lacks."""

from collections import Counter

from gangsched.engine.gangs import device_needs, holds, owners, staged_gangs, stand_ins
from gangsched.engine.gangs.gang_key import SINGLE_POD
from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import TO_COME, Demand, Tier, in_binding_order
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import Suspension
from gangsched.engine.state.pod_runs import PodRuns, runs_of
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts
from gangsched.model.reasons import Reason
from gangsched.model.text import listed

_MOST_REFUSALS = 4
_MOST_ROLES_NAMED = 3


def update(state: State, gang: Gang, preparing: Wait | None) -> None:
    """Set `gang.demand`. A gang asks for nothing while its binds are in flight or its claims are being prepared."""
    waited = isinstance(gang.demand, Demand)
    gang.demand = None if gang.attempt and gang.attempt.in_flight else preparing or _demand_of(state, gang)
    if waited and not isinstance(gang.demand, Demand):
        state.changes.add(Change.COVER)


def withdraw(gang: Gang) -> None:
    gang.demand = None


def _demand_of(state: State, gang: Gang) -> Demand | Wait | None:
    spec = gang.spec
    total, roles = gang.missing()
    if not total and not gang.waiting:
        return None
    if holds.is_held(state, gang):
        return spec.why_blocked or holds.why_held(state, gang)
    if total and spec.suspension in (Suspension.BY_ITS_USER, Suspension.BY_US):
        return _suspended(state, gang)
    if spec.why_blocked:
        return spec.why_blocked
    to_come, real, roles = stand_ins.for_start(state, gang, total, roles)
    if not _suffice(gang.waiting, real, roles) or not (gang.waiting or to_come):
        return _incomplete(state, gang, *gang.missing())
    if wait := next(filter(None, (why_pod_is_blocked(state, pod) for pod, _ in to_come.runs)), None):
        return wait

    blocked_pods = {uid: wait for uid, pod in gang.waiting.items() if (wait := why_pod_is_blocked(state, pod))}
    usable = (
        {uid: pod for uid, pod in gang.waiting.items() if uid not in blocked_pods} if blocked_pods else gang.waiting
    )
    if blocked_pods and not (usable and _suffice(usable, real, roles)):
        return blocked_pods[in_binding_order(gang.waiting[uid] for uid in blocked_pods)[0].uid]

    pods = in_binding_order(usable.values())
    tier = Tier.MINIMUM
    rest: Amounts = ()
    if to_come:
        roles, total = roles | {TO_COME: len(to_come)}, real + len(to_come)
    elif total and spec.min_resources and not (spec.is_staged or gang.placed or gang.credited()):
        pods, rest = staged_gangs.first_members(gang, pods, total, roles)
    elif not total:
        inside = staged_gangs.inside_min_resources(gang, pods)
        pods, tier = (inside, Tier.MINIMUM) if inside else (pods, Tier.SURPLUS)
    if total and gang.attempt:
        # The attempt's own pods go first. After several refusals they go last, since a surplus member is then more
        # likely to be bound.
        owed, insists = gang.attempt.owed, gang.attempt.refusals < _MOST_REFUSALS
        pods, tier = sorted(pods, key=lambda pod: (pod.uid in owed) != insists), Tier.UNFINISHED
    elif gang.degraded:
        tier = Tier.REPLACEMENT

    anchored = gang.placed if spec.required or spec.preferred else ()
    return Demand(
        PodRuns([*runs_of(pods), *to_come.runs]) if to_come else pods,
        total or len(pods),
        tier,
        roles,
        partial=not total,
        rest=rest,
        required=spec.required,
        preferred=spec.preferred,
        anchors=tuple(sorted(state.assigned[uid].node for uid in anchored)),
        priority=spec.priority,
    )


def why_pod_is_blocked(state: State, pod: Pod) -> Wait | None:
    """Why this one pod cannot be placed on any node, or None if nothing about the pod itself prevents it."""
    if pod.shape.invalid:
        return blocked(Reason.INVALID_SPEC, f"pod {pod.name}: {pod.shape.invalid}")
    if pod.shape.unsupported:
        return blocked(
            Reason.UNSUPPORTED, f"pod {pod.name} uses {pod.shape.unsupported}, which gangsched does not implement"
        )
    if pod.mounts and (blocker := state.storage.blocker(pod)):
        return blocked(Reason.WAITING_FOR_VOLUMES, blocker)
    if pod.shape.devices and (found := device_needs.blocker(state, pod, is_stand_in=pod.traits.role == TO_COME)):
        return blocked(*found)
    return None


def _suffice(pods: dict[str, Pod], total: int, roles: dict[str, int]) -> bool:
    return len(pods) >= total and (not roles or Counter(pod.traits.role for pod in pods.values()) >= Counter(roles))


def _incomplete(state: State, gang: Gang, total: int, roles: dict[str, int]) -> Wait:
    """The wait of a gang that has too few members that we can place."""
    if misdirected := gang.pods[Standing.WRONG_SCHEDULER]:
        first = min(misdirected.values(), key=lambda pod: pod.name)
        fix = f"set schedulerName: {state.policy.scheduler_names[0]} on every member"
        return blocked(Reason.WRONG_SCHEDULER, f"pod {first.name} names the scheduler {first.traits.scheduler}; {fix}")

    minimum = gang.spec.minimum
    have = len(gang.placed) + len(gang.waiting) + sum(gang.credited().values())
    parts = [f"has {have} of {minimum} members"] if have < minimum else []
    waiting: dict[str, int] = Counter(pod.traits.role for pod in gang.waiting.values()) if roles else {}
    called = "labelled gangsched.io/role=" if gang.group else "with the role "
    for role, needed in gang.spec.roles if gang.group or len(gang.spec.roles) > 1 or not parts else ():
        if (short := roles.get(role, 0) - waiting.get(role, 0)) > 0 and (gang.group or len(parts) <= _MOST_ROLES_NAMED):
            parts.append(f"has {needed - short} of {needed} members {called}{role}")
    if gated := len(gang.pods[Standing.GATED]):
        parts.append(f"{gated} more held by scheduling gates")
    parts += _advice(state, gang, short=total - len(gang.waiting))
    return blocked(Reason.WAITING_FOR_MEMBERS, "; ".join(parts))


def _advice(state: State, gang: Gang, short: int) -> list[str]:
    """For set-ups in which the missing members will never be created."""
    if gang.key.name.startswith(SINGLE_POD) and not gang.group:
        return ["it has no controller, so give the members one scheduling.x-k8s.io/pod-group label"]
    found = set()
    for traits in () if gang.placed else gang.pods.traits:
        chain = state.workloads.chain(gang.key.namespace, traits)
        found |= {each.advice for each in chain}
        if traits.membership and short == 1 and not state.workloads.top(gang.key.namespace, traits):
            found.add(traits.membership.advice)
    return sorted(found - {""})[:1]


def _suspended(state: State, gang: Gang) -> Wait:
    names = listed([str(each.key) for each in owners.tops(state, gang)])
    if gang.spec.suspension is Suspension.BY_ITS_USER:
        return blocked(Reason.SUSPENDED, f"{names} is suspended; it keeps its place in line until it is resumed")
    return blocked(Reason.SUSPENDED, f"{names} is suspended by gangsched until its pods are gone, and then waits again")
