"""Resolves a gang's settings: from its PodGroup, then its members' annotations, then their workloads."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from gangsched.engine.gangs import owners, priority, run_time, staged_gangs, workload_spec
from gangsched.engine.gangs.gang_key import SINGLE_POD
from gangsched.engine.gangs.owners import Part
from gangsched.engine.quota.admission import unavailable
from gangsched.engine.state.causes import Wait, blocked
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import DEFAULT_TIMEOUT, Spec, Suspension
from gangsched.engine.state.state import State
from gangsched.engine.state.workloads import Suspended
from gangsched.model.groups import MAX_MEMBERS, OURS, PodGroup, Settings
from gangsched.model.pods import Traits
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.reasons import Reason

_ANNOTATIONS = {
    "min_member": "min-member",
    "timeout": "schedule-timeout",
    "queue": "queue",
    "runtime": "expected-runtime",
    "required": "topology-required",
    "preferred": "topology-preferred",
    "interruptible": "interruptible",
}
_UNSET = Settings()
_MOST_LEVELS = 8


def update(state: State, gang: Gang) -> None:
    gang.group = choose_group(state, gang)
    gang.spec = resolve(state, gang, _members_or_expected(state, gang))
    if gang.group and gang.spec.ours and not gang.key.part:
        gang.last_group_uid = gang.group.uid


def note_status(gang: Gang, group: PodGroup) -> None:
    """Store a newer version of the gang's PodGroup, in which nothing that affects scheduling has changed."""
    gang.group = group


def choose_group(state: State, gang: Gang) -> PodGroup | None:
    """The gang's PodGroup. If several dialects have one of that name, ours wins, and then the one that the pods use."""
    name = gang.key.name
    if state.group_pods and name.startswith(SINGLE_POD):
        name = next((pod.traits.group for pod in gang.pods.all() if pod.traits.group), name)
    if groups := state.groups.get((gang.key.namespace, name)):
        spoken = {pod.traits.dialect for pod in gang.pods.all()} if len(groups) > 1 else None
        spoken = spoken or {traits.dialect for traits in gang.pods.traits}
        built_in = {each for each in spoken if each.is_built_in}
        usable = groups.keys() & (built_in or {OURS, *spoken}) if spoken else groups.keys()
        if usable:
            return groups[min(usable, key=lambda each: each.precedence)]
    return None


def resolve(state: State, gang: Gang, members: Mapping[Traits, int]) -> Spec:
    """Merge the settings of the gang's PodGroup, of these members and of their workloads, and validate them."""
    group, namespace = gang.group, gang.key.namespace
    parts = owners.parts(state, gang, members) if gang.owners else []
    settings = _settings(state, gang, members, parts)
    stated = settings.min_member or (1 if group else None)
    roles = group.roles if group else workload_spec.roles(state, gang, stated, members, parts)
    minimum = max(workload_spec.minimum(state, gang, stated, members, parts), sum(count for _, count in roles))
    is_staged = bool(parts) and workload_spec.is_staged(stated, members, parts)
    pinned_to = next((each.membership.topology for each in members if each.membership), None) if is_staged else None
    value, preempts = priority.of_gang(state, namespace, group, members)

    if gang.owners and all(owners.is_gone(state, each) for each in gang.owners):
        preempts = (
            False  # Its pods are about to be collected, and with their workload they may have lost their minimum.
        )
    orphaned = not group and any(
        each.group and (each.dialect.is_built_in or not settings.min_member) for each in members
    )
    # What is reserved or expected back may outlast the objects that set its timeout and its queue.
    outlives_its_source = not group and (gang.placed or gang.lost or (not gang.pods.traits and gang.last_group_uid))
    hint = (group and group.queue_hint) or settings.queue_hint
    named = (
        (group.queue_hint if group and group.queue_hint in state.queues.by_name else None)
        or settings.queue
        or (hint if hint in state.queues.by_name else None)
        or (gang.spec.queue if outlives_its_source and not gang.pods.traits else DEFAULT_QUEUE)
    )
    queue = (gang.queue if gang.placed else None) or (state.queues.home(namespace) if named == DEFAULT_QUEUE else named)
    deadlines = [workload_spec.deadline_of(state, namespace, traits) for traits in members]
    scavenger = queue in state.queues.scavengers
    runtime, declared = run_time.resolve(state, queue, settings.runtime, deadlines)
    return Spec(
        ours=_is_ours(state, gang, members),
        minimum=minimum,
        roles=roles,
        timeout=settings.timeout or (gang.spec.timeout if gang.lost or outlives_its_source else DEFAULT_TIMEOUT),
        queue=queue,
        queue_hint=None if settings.queue and not (group and group.queue_hint) else hint,
        user=settings.user or (gang.spec.user if outlives_its_source else ""),
        priority=value,
        preempts=preempts,
        hold=bool(settings.hold),
        held_for_overrun=bool(settings.held_for_overrun),
        interruptible=scavenger or bool(settings.interruptible),
        scavenger=scavenger,
        runtime=runtime,
        declared=declared,
        ends_by=frozenset(workload_spec.deadline_at(state, namespace, each) for each in members)
        if any(deadlines)
        else None,
        orphaned=orphaned,
        grace=min(max((traits.grace for traits in members), default=0), state.queues.times(queue).max_grace),
        required=settings.required or pinned_to,
        preferred=settings.preferred or (),
        min_resources=staged_gangs.min_resources(gang, group.min_resources) if group else (),
        is_staged=is_staged,
        essential=workload_spec.essential(members, parts),
        success_counts=workload_spec.success_counts(state, gang, members),
        suspension=_suspension(state, gang),
        why_blocked=_why_blocked(state, gang, settings, max(minimum, sum(members.values())), orphaned)
        or workload_spec.awaited(state, gang, stated)
        or unavailable(state, queue, namespace)
        or (None if gang.placed else run_time.too_long(state, queue, settings.runtime)),
    )


def _members_or_expected(state: State, gang: Gang) -> Mapping[Traits, int]:
    """While a gang has no member, the members that it expects back speak for it."""
    if gang.pods.traits or not gang.owners:
        return gang.pods.traits
    if gang.lost:
        return Counter(loss.pod.traits for loss in gang.lost.values())
    return owners.template_traits(state, gang) if _suspension(state, gang) or gang.key in state.reservations else {}


def _is_ours(state: State, gang: Gang, members: Iterable[Traits]) -> bool:
    group = gang.group
    if group and (group.dialect == OURS or group.annotated):
        return True
    if gang.pods.standing or members:
        return any(state.is_ours(each.scheduler) for each in (*members, *(pod.traits for pod in gang.pods.all())))
    if group and group.is_pod_by_pod and not gang.key.part and (gang.key[:2] in state.group_pods or not gang.owners):
        return False  # Its pods have gangs of their own.
    return gang.spec.ours or (group is not None and state.is_ours(group.dialect.scheduler or ""))


def _settings(state: State, gang: Gang, members: Mapping[Traits, int], parts: list[Part]) -> Settings:
    of_members = {traits.settings for traits in members}
    if len(of_members) > 1 and gang.pods.traits and (newest := workload_spec.newest_settings(gang, parts)):
        of_members = {newest}
    if len(of_members) > 1 and workload_spec.is_by_spec(members):
        of_members = workload_spec.with_longest_times(of_members)
    settings = _merge(gang.group.settings if gang.group else _UNSET, of_members)
    for each in workload_spec.settings(state, gang, members):
        settings = _merge(settings, {each})
    return settings


def _merge(own: Settings, others: set[Settings]) -> Settings:
    """The others fill in what is not set, and must agree on that."""
    others.discard(_UNSET)
    if not others:
        return own
    if len(others) == 1 and own == _UNSET:
        return others.pop()
    merged: dict[str, Any] = {}
    disagreement = None
    for name in Settings.__struct_fields__:
        merged[name] = getattr(own, name)
        if merged[name] is None and (values := sorted({getattr(each, name) for each in others} - {None})):
            merged[name] = values[0]
            if len(values) > 1 and name in _ANNOTATIONS:
                disagreement = f"members disagree on gangsched.io/{_ANNOTATIONS[name]}: {values[0]} and {values[1]}"
    merged["invalid"] = disagreement or merged["invalid"]
    return Settings(**merged)


def _suspension(state: State, gang: Gang) -> Suspension | None:
    found = set()
    for top in owners.tops(state, gang) if gang.owners else ():
        ours = state.suspensions.marked.get(top.key)
        if top.key in state.suspensions.ordered or ours is Suspended.DRAINING:
            found.add(Suspension.BY_US)
        elif ours is Suspended.PARKED:
            found.add(Suspension.PARKED)
        elif top.suspended and not top.has_ended:
            found.add(Suspension.BY_US if ours else Suspension.BY_ITS_USER)
    return min(found, default=None)


def _why_blocked(state: State, gang: Gang, settings: Settings, size: int, orphaned: bool) -> Wait | None:
    group, invalid = gang.group, settings.invalid
    if group and (name := group.priority_class):
        if name.startswith("system-"):
            invalid = f"a PodGroup may not name the priority class {name}"
        elif name not in state.priority_classes and group.priority is None:
            invalid = f"the PriorityClass {name} does not exist"
    if size > MAX_MEMBERS:
        invalid = f"a gang may have at most {MAX_MEMBERS} members"
    if len(settings.preferred or ()) > _MOST_LEVELS:
        invalid = f"a preferred topology may have at most {_MOST_LEVELS} levels"
    if invalid:
        return blocked(Reason.INVALID_SPEC, invalid)
    if group and group.unsupported:
        return blocked(Reason.UNSUPPORTED, f"the PodGroup has {group.unsupported}, which gangsched does not implement")
    if settings.unsupported:
        return blocked(Reason.UNSUPPORTED, settings.unsupported)
    if orphaned:
        built_in = next((each.dialect.api_group for each in gang.pods.traits if each.dialect.is_built_in), None)
        fix = f"create it in {built_in}" if built_in else "create it, or annotate the pods with gangsched.io/min-member"
        return blocked(Reason.POD_GROUP_NOT_FOUND, f"the PodGroup {gang.key.name} does not exist; {fix}")
    return None
