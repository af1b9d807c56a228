"""Works out what a gang should have placed next, or which members it lacks."""

from collections import Counter

from gangsched.engine.gangs import staged_gangs
from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.changes import Change
from gangsched.engine.state.demand import Demand, Tier, in_binding_order
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts
from gangsched.model.reasons import Reason

_MOST_REFUSALS = 4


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
    if spec.why_blocked:
        return spec.why_blocked
    leader = staged_gangs.lone_leader(gang, total)
    if not leader and not _suffice(gang.waiting, total, roles):
        return _incomplete(state, gang, total, roles)

    blocked_pods = {uid: wait for uid, pod in gang.waiting.items() if (wait := why_pod_is_blocked(state, pod))}
    usable = (
        {uid: pod for uid, pod in gang.waiting.items() if uid not in blocked_pods} if blocked_pods else gang.waiting
    )
    if blocked_pods and not (leader.uid in usable if leader else usable and _suffice(usable, total, roles)):
        return blocked_pods[in_binding_order(gang.waiting[uid] for uid in blocked_pods)[0].uid]

    pods = in_binding_order(usable.values())
    tier = Tier.MINIMUM
    rest: Amounts = ()
    if leader:
        pods, roles = staged_gangs.with_stand_ins(state, gang, leader)
        total = len(pods)
    elif total and spec.min_resources and not spec.stage:
        pods, rest = staged_gangs.first_member(gang, pods, roles)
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
        pods,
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
    for role, needed in gang.spec.roles:
        if (short := roles.get(role, 0) - waiting.get(role, 0)) > 0:
            parts.append(f"has {needed - short} of {needed} members labelled gangsched.io/role={role}")
    if gated := len(gang.pods[Standing.GATED]):
        parts.append(f"{gated} more held by scheduling gates")
    parts += _hints(state, gang, short=total - len(gang.waiting))
    return blocked(Reason.WAITING_FOR_MEMBERS, "; ".join(parts))


def _hints(state: State, gang: Gang, short: int) -> list[str]:
    """Advice for set-ups in which the missing members will never be created."""
    controllers = {traits.controller for traits in gang.pods.traits if traits.controller}
    for controller in sorted(controllers, key=lambda each: each.uid):
        stateful_set = state.stateful_sets.get(controller.uid)
        if stateful_set and stateful_set.ordered and not gang.placed:
            return [f"StatefulSet {controller.name} creates one pod at a time, so set podManagementPolicy: Parallel"]
        if controller.kind == "MPIJob" and short == 1 and not gang.placed:
            return ["if the launcher waits for its workers (launcherCreationPolicy), lower minAvailable by one"]
    if not gang.group and gang.key.name.startswith("Pod/"):
        return ["it has no controller, so give the members one scheduling.x-k8s.io/pod-group label"]
    return []
