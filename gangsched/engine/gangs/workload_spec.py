"""What a gang's workloads add to its settings: the minimum, roles and stages of their spec, and their own counts."""

from collections import Counter
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from gangsched.engine.gangs import owners
from gangsched.engine.gangs.owners import Part
from gangsched.engine.state.causes import Blocked, Wait
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import SuccessCount
from gangsched.engine.state.state import State
from gangsched.engine.state.workloads import named_by
from gangsched.model.groups import ALL_MEMBERS, Settings
from gangsched.model.pods import Traits
from gangsched.model.reasons import Reason
from gangsched.model.workloads import Workload

_PATIENCE, _PATIENCE_FOR_A_GANG = 2, 30
"""For how many seconds after its creation a pod waits for its workload to be seen. That may make it part of a gang."""


def minimum(state: State, gang: Gang, stated: int | None, members: Collection[Traits], parts: list[Part]) -> int:
    """`stated` is from a PodGroup or an annotation, which override the workload's spec."""
    own = [each.template for each in parts if each.is_own]
    whole = sum(each.minimum for each in own)
    memberships = [each.membership for each in members if each.membership]
    if stated == ALL_MEMBERS:
        below = _below_the_top(state, gang, members)
        return max(1, sum(each.count for each in (below.templates if below else own)))
    if stated is None:
        return max(1, whole) if any(each.is_gang for each in memberships) else 1
    # Operators write a minimum of 1 for a head that must start before the others exist.
    if stated == 1 and any(each.is_gang for each in memberships):
        names = {each.name for each in own}
        is_staged = any(not names.isdisjoint(each.after) for each in own) or any(each.size for each in memberships)
        return max(1, whole) if is_staged else 1
    # A minimum may count stages that run one after the other, of which only the present one can be met.
    has_later_stages = any(t.is_later for owner in gang.owners for t in owners.all_templates(state, owner))
    return min(stated, max(1, sum(each.count for each in own))) if has_later_stages else stated


def is_by_spec(members: Iterable[Traits]) -> bool:
    return any(each.membership and each.membership.is_gang and not each.group for each in members)


def with_longest_times(stated: set[Settings]) -> set[Settings]:
    """The roles of one workload may each state their own times. The gang needs the longest."""
    runtime = max((each.runtime for each in stated if each.runtime), default=None)
    timeout = max((each.timeout for each in stated if each.timeout), default=None)
    return {replace(each, runtime=runtime, timeout=timeout) for each in stated}


def roles(
    state: State, gang: Gang, stated: int | None, members: Collection[Traits], parts: list[Part]
) -> tuple[tuple[str, int], ...]:
    """Where the minimum comes from the spec, no member or success of one role stands in for another's."""
    if (
        not is_by_spec(members)
        or stated not in (None, ALL_MEMBERS)
        or (stated and _below_the_top(state, gang, members))
    ):
        return ()
    counts: Counter[str] = Counter()
    for template in (each.template for each in parts if each.is_own and each.template.role):
        counts[template.role] += template.count if stated else template.minimum
    return tuple((+counts).items())


def _below_the_top(state: State, gang: Gang, members: Collection[Traits]) -> Workload | None:
    """The gang may be one controller's below the top, as one of a JobSet's Jobs is."""
    found = (state.workloads.find(gang.key.namespace, each.controller) for each in members)
    return next((each for each in found if each and each.owner and each.uid == gang.key.part), None)


def is_staged(stated: int | None, members: Collection[Traits], parts: list[Part]) -> bool:
    """Whether some pods of the workload are created only once members of this gang run."""
    own = {each.template.name for each in parts if each.is_own}
    later = [each for each in parts if not own.isdisjoint(each.template.after)]
    if all(each.owner.uid is None for each in later):
        # The stages are a guess. A minimum above 1 says that the workers come by themselves, unless they are pinned.
        is_pinned = any(each.membership and each.membership.topology for each in members)
        return bool(later) and ((stated or 1) == 1 or is_pinned)
    return any(each.template.pod for each in later)


def essential(members: Collection[Traits], parts: list[Part]) -> frozenset[str]:
    """The templates whose pods are never surplus. Nor is a head, whatever its template."""
    known = {each.template.name: each.template.essential for each in parts}
    memberships = (each.membership for each in members if each.membership)
    return frozenset(each.template for each in memberships if known.get(each.template, each.essential))


def settings(state: State, gang: Gang, members: Collection[Traits]) -> list[Settings]:
    """Those on the members' workloads, from the lowest up."""
    chains = (state.workloads.chain(gang.key.namespace, traits) for traits in members)
    return [each.settings for each in (*(w for chain in chains for w in chain), *owners.tops(state, gang))]


def newest_settings(gang: Gang, parts: list[Part]) -> Settings | None:
    """In a rollout, old and new pods of one template may disagree. None unless the members are all of one."""
    members = gang.pods.traits
    if (
        len(
            {
                (each.controller and (each.controller.kind, each.controller.name), owners.template_of(each))
                for each in members
            }
        )
        != 1
    ):
        return None
    if not next(iter(members)).controller:
        return None
    templates = [each.template.pod.traits.settings for each in parts if each.template.pod]
    if len(templates) == 1:
        return templates[0]
    return max(gang.pods.members(), key=lambda pod: (pod.created, pod.name)).traits.settings


def success_counts(state: State, gang: Gang, members: Collection[Traits]) -> tuple[SuccessCount, ...]:
    """From the members' controllers, and from those beside them in the workload that have no pod left."""
    if not gang.owners:
        return ()
    workloads = state.workloads
    found = {each.key: each for traits in members if (each := workloads.find(gang.key.namespace, traits.controller))}
    group = None if "/" in gang.key.name else gang.key.name
    for owner in gang.owners:
        if group or gang.key.name.startswith(f"{owner.top.kind}/"):
            for child in (each for each in workloads.children(owner.source) if each.succeeded):
                if all(each.pod and each.pod.traits.group == group for each in child.templates):
                    found[child.key] = child
    return tuple(
        SuccessCount(
            each.uid,
            next((t.pod.traits.role for t in each.templates if t.pod), ""),
            _not_among_the_members(gang, each),
            each.replaced_successes,
        )
        for each in found.values()
        if each.succeeded or each.replaced_successes
    )


def _not_among_the_members(gang: Gang, controller: Workload) -> int:
    """Its successes, less any whose pods still seem to run. Its count may be seen first, and none may count twice."""
    if not controller.templates:
        return controller.succeeded
    live = sum(n for each, n in gang.pods.traits.items() if each.controller and each.controller.uid == controller.uid)
    most = controller.replaced_successes + sum(each.count for each in controller.templates) - live
    return max(0, min(controller.succeeded, most))


def awaited(state: State, gang: Gang, stated: int | None) -> Wait | None:
    """A pod may be seen before its workload, and must not start if that is about to put it in another gang."""
    for traits in gang.pods.traits:
        named = named_by(traits)
        if named is None or state.workloads.find(gang.key.namespace, named):
            continue
        if stated == ALL_MEMBERS and not (traits.membership and traits.membership.size):
            detail = f"min-member is all, but {named.kind} {named.name} cannot be read; give a number"
            return Wait(Blocked(Reason.WAITING_FOR_MEMBERS, detail))
        if named.kind in state.workloads.watched and gang.waiting:
            is_unsized = not traits.group and stated in (None, ALL_MEMBERS)
            has_gangs = traits.membership and traits.membership.is_gang
            patience = _PATIENCE_FOR_A_GANG if is_unsized and has_gangs else _PATIENCE
            if state.now < (until := min(pod.created for pod in gang.waiting.values()) + patience):
                detail = f"its {named.kind} {named.name} has not been seen yet"
                return Wait(Blocked(Reason.WAITING_FOR_MEMBERS, detail), retry_at=until)
    return None


def deadline_of(state: State, namespace: str, traits: Traits) -> float | None:
    """The longest that a pod can run: its own activeDeadlineSeconds, or that of a workload above it."""
    if not (traits.controller or traits.membership):
        return traits.deadline or None
    deadlines = (traits.deadline, *(each.deadline for each in state.workloads.chain(namespace, traits)))
    return min(filter(None, deadlines), default=None)


def deadline_at(state: State, namespace: str, traits: Traits) -> float | None:
    """A workload's deadline counts from its own start, which may be long before its pods'."""
    return min(filter(None, (each.deadline_at for each in state.workloads.chain(namespace, traits))), default=None)
