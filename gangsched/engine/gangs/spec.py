"""Resolves a gang's settings: the PodGroup's spec, then its annotations, then the members'."""

from collections.abc import Iterable, Mapping
from typing import Any

from gangsched.engine.gangs import staged_gangs
from gangsched.engine.quota.accounts import unavailable
from gangsched.engine.state.causes import blocked
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import DEFAULT_TIMEOUT, Spec
from gangsched.engine.state.state import State
from gangsched.model.groups import MAX_MEMBERS, Dialect, PodGroup, Settings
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
}
_UNSET = Settings()
_SCHEDULERS = {
    Dialect.COSCHEDULING: "scheduler-plugins-scheduler",
    Dialect.OLD_COSCHEDULING: "scheduler-plugins-scheduler",
    Dialect.VOLCANO: "volcano",
}
_MOST_LEVELS = 8


def update(state: State, gang: Gang) -> None:
    gang.group = choose_group(state, gang)
    gang.spec = resolve(state, gang, gang.pods.traits)
    if gang.group and gang.spec.ours and not gang.key.part:
        gang.last_group_uid = gang.group.uid


def note_status(gang: Gang, group: PodGroup) -> None:
    """Store a newer version of the gang's PodGroup, in which nothing that affects scheduling has changed."""
    gang.group = group


def choose_group(state: State, gang: Gang) -> PodGroup | None:
    """The gang's PodGroup. If several dialects have one of that name, ours wins, and then the one that the pods use."""
    if groups := state.groups.get(gang.key[:2]):
        spoken = {pod.traits.dialect for pod in gang.pods.all()} if len(groups) > 1 else None
        spoken = spoken or {traits.dialect for traits in gang.pods.traits}
        for dialect in Dialect:
            if dialect in groups and (dialect is Dialect.OURS or dialect in spoken or not spoken):
                return groups[dialect]
    return None


def is_ours(state: State, gang: Gang) -> bool:
    group = gang.group
    if group and (group.dialect is Dialect.OURS or group.annotated):
        return True
    if gang.pods.standing:
        pods = gang.pods.all()
        return any(state.is_ours(pod.traits.scheduler) for pod in pods)
    return gang.spec.ours or (group is not None and state.is_ours(_SCHEDULERS[group.dialect]))


def resolve(state: State, gang: Gang, members: Mapping[Traits, int]) -> Spec:
    """Merge the settings of the gang's PodGroup and of these members, and validate them."""
    group = gang.group
    settings = _merge(group.settings if group else _UNSET, {traits.settings for traits in members})
    invalid = settings.invalid
    roles = group.roles if group else ()
    minimum = max(settings.min_member or 1, sum(count for _, count in roles))

    stage = next((traits.stage for traits in members if traits.stage), None)
    if stage and (group or settings.min_member) and stage.size > 1 and (minimum == 1 or stage.topology):
        minimum = stage.size if minimum == 1 else minimum
    else:
        stage = None

    priority = max((traits.priority for traits in members), default=0)
    preempts = all(traits.preempts for traits in members)
    if group and group.priority_class:
        if group.priority_class.startswith("system-"):
            invalid = f"a PodGroup may not name the priority class {group.priority_class}"
        elif named := state.priority_classes.get(group.priority_class):
            priority, preempts = named.value, preempts and named.preempts
        else:
            invalid = f"the PriorityClass {group.priority_class} does not exist"
    if sum(members.values()) > MAX_MEMBERS:
        invalid = f"a gang may have at most {MAX_MEMBERS} members"
    if len(settings.preferred or ()) > _MOST_LEVELS:
        invalid = f"a preferred topology may have at most {_MOST_LEVELS} levels"

    orphaned = not group and not settings.min_member and any(traits.group for traits in members)
    hint = group.queue_hint if group and group.queue_hint in state.queues.by_name else None
    queue = (gang.queue if gang.placed else None) or hint or settings.queue or DEFAULT_QUEUE
    why_blocked = None
    if invalid:
        why_blocked = blocked(Reason.INVALID_SPEC, invalid)
    elif group and group.unsupported:
        why_blocked = blocked(
            Reason.UNSUPPORTED, f"the PodGroup has {group.unsupported}, which gangsched does not implement"
        )
    elif orphaned:
        message = (
            f"the PodGroup {gang.key.name} does not exist; create it, or annotate the pods with gangsched.io/min-member"
        )
        why_blocked = blocked(Reason.POD_GROUP_NOT_FOUND, message)

    # A reservation for members may outlast the objects that set its timeout.
    outlives_its_source = gang.lost or (gang.placed and not group)
    return Spec(
        ours=is_ours(state, gang),
        minimum=minimum,
        roles=roles,
        timeout=settings.timeout or (gang.spec.timeout if outlives_its_source else DEFAULT_TIMEOUT),
        queue=queue,
        priority=priority,
        preempts=preempts,
        runtime=settings.runtime or _longest_deadline(state, members),
        declared=settings.runtime,
        orphaned=orphaned,
        grace=max((traits.grace for traits in members), default=0),
        required=settings.required or (stage.topology if stage else None),
        preferred=settings.preferred or (),
        min_resources=staged_gangs.min_resources(gang, group.min_resources)
        if group and (minimum == 1 or stage)
        else (),
        stage=stage,
        why_blocked=why_blocked or unavailable(state, queue, gang.key.namespace),
    )


def deadline_of(state: State, traits: Traits) -> float | None:
    """A pod's activeDeadlineSeconds or its Job's, whichever is sooner."""
    job = state.jobs.get(traits.controller.uid) if traits.controller else None
    own, jobs = traits.deadline, job.deadline if job else None
    return min(own, jobs) if own and jobs else own or jobs or None


def _longest_deadline(state: State, members: Iterable[Traits]) -> float | None:
    deadlines = [deadline_of(state, traits) for traits in members]
    return max(filter(None, deadlines)) if deadlines and all(deadlines) else None


def _merge(own: Settings, members: set[Settings]) -> Settings:
    members.discard(_UNSET)
    if not members:
        return own
    if len(members) == 1 and own == _UNSET:
        return members.pop()
    merged: dict[str, Any] = {"invalid": own.invalid or min(filter(None, (m.invalid for m in members)), default=None)}
    for name, annotation in _ANNOTATIONS.items():
        merged[name] = getattr(own, name)
        if merged[name] is None and (values := sorted({getattr(m, name) for m in members} - {None})):
            merged[name] = values[0]
            if len(values) > 1:
                merged["invalid"] = f"members disagree on gangsched.io/{annotation}: {values[0]} and {values[1]}"
    return Settings(**merged)
