"""A gang's owners are the workloads of its members. Its room and its age belong to them, and so outlive its pods."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.engine.gangs.gang_key import SINGLE_POD, key_of_workload
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_records import Owner
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State
from gangsched.engine.state.workloads import key_of, named_by
from gangsched.model.groups import GangKey
from gangsched.model.pods import LEADER, WORKER, Membership, Traits
from gangsched.model.workloads import Template, Workload


class Part(NamedTuple):
    """One of the templates that a gang's workload is to run now."""

    owner: Owner
    template: Template
    is_own: bool
    """Whether its pods join this gang. A workload may give each of its stages a gang of its own."""


def update(state: State, gang: Gang) -> None:
    if (owners := _find(state, gang)) != gang.owners:
        _set(state, gang, owners)


def preview(state: State, gang: Gang) -> None:
    """As `update`, for a copy of a gang. It leaves the state as it is."""
    gang.owners = _find(state, gang)


def attach_suspended(state: State, top: Workload) -> None:
    """A suspended workload has no pods, so give it a gang that can say so, and keep its age."""
    if top.owner or top.has_ended or state.workloads.gangs_of(top.key):
        return
    for source in [top] if top.templates else state.workloads.children(top.key):
        for pod in (each.pod for each in source.templates if each.pod and state.is_ours(each.pod.traits.scheduler)):
            part = top.uid if top.is_periodic else ""
            gang = state.gang(
                GangKey(top.namespace, pod.traits.group, part) if pod.traits.group else key_of_workload(top)
            )
            if not any(owner.top == top.key for owner in gang.owners):
                _set(state, gang, (*gang.owners, Owner(top.key, source.key, None, top.uid)))
            state.mark_dirty(gang)


def restore(state: State, gang: Gang, owners: tuple[Owner, ...]) -> None:
    """After a restart, give a gang that has no member the owners that it had."""
    if not gang.pods.traits:
        _set(state, gang, owners)


def forget(state: State, gang: Gang) -> None:
    _set(state, gang, ())


def top_of(state: State, owner: Owner) -> Workload | None:
    found = state.workloads.by_key.get(owner.top)
    return found if found and found.uid == owner.uid else None


def tops(state: State, gang: Gang) -> list[Workload]:
    return [top for owner in gang.owners if (top := top_of(state, owner))]


def is_gone(state: State, owner: Owner) -> bool:
    """Whether the workload is known to make no more pods for this gang: it is deleted, done or scaled down."""
    if not (top := top_of(state, owner)):
        return owner.uid is not None or (owner.replica is not None and owner.top.kind in state.workloads.watched)
    return top.has_ended or (top.replicas is not None and (owner.replica or 0) >= top.replicas)


def members_wanted(state: State, gang: Gang) -> int | None:
    """At most how many members its workloads will keep. None if that is not known."""
    wanted = 0
    for owner in (each for each in gang.owners if not is_gone(state, each)):
        if not (top := top_of(state, owner)):
            return None
        if not top.suspended:
            wanted += sum(each.count for each in _templates(state, owner, _told_size(gang.pods.traits)))
    return wanted if gang.owners else None


def parts(state: State, gang: Gang, traits: Iterable[Traits]) -> list[Part]:
    """The templates of the gang's workloads, without those that must wait for others to finish."""
    traits = list(traits)
    present = {template_of(each) for each in gang.pods.traits}
    found = []
    for owner in gang.owners:
        templates = _templates(state, owner, _told_size(traits))
        due = [each for each in templates if not each.is_later or each.name in present]
        found += [
            Part(owner, each, is_own) for each, is_own in zip(due, _are_own(gang, owner, due, traits), strict=True)
        ]
    return found


def all_templates(state: State, owner: Owner) -> tuple[Template, ...]:
    return _templates(state, owner, None)


def template_of(traits: Traits) -> str:
    return traits.membership.template if traits.membership else ""


def template_traits(state: State, gang: Gang) -> Counter[Traits]:
    """What the gang's pods will say about it, for a gang that has none."""
    found: Counter[Traits] = Counter()
    for _, template, is_own in parts(state, gang, ()):
        if is_own and template.pod:
            classes = state.priority_classes
            named = classes.get(template.priority_class or "") or next(
                (c for c in classes.values() if c.is_default), None
            )
            priority = {"priority": named.value, "preempts": named.preempts} if named else {}
            found[replace(template.pod.traits, **priority)] = 1
    return found


def siblings(state: State, gang: Gang, owner: Owner) -> list[Gang]:
    """The other gangs of the same workload and replica."""
    keys = state.workloads.gangs.get(owner.top, {}).get(owner.replica, ())
    return [state.gangs[key] for key in keys if key != gang.key]


def _find(state: State, gang: Gang) -> tuple[Owner, ...]:
    """A gang that has no member keeps the owners that it had."""
    if gang.key.name.startswith(SINGLE_POD) or (gang.owners and not gang.pods.traits):
        return gang.owners
    traits = gang.pods.traits or {pod.traits for pod in gang.pods.all()}
    found = {owner for each in traits if (owner := _owner_of(state, gang, each))}
    return tuple(sorted(found, key=lambda owner: (owner.top, owner.source, owner.replica or 0)))


def _owner_of(state: State, gang: Gang, traits: Traits) -> Owner | None:
    if not (named := named_by(traits)):
        return None
    source, replica = key_of(gang.key.namespace, named), traits.membership.replica if traits.membership else None
    if top := state.workloads.top(gang.key.namespace, traits):
        return Owner(top.key, source, replica, top.uid)
    # One that was known and is missing now has been deleted, which must not be mistaken for never having seen it.
    return next((each for each in gang.owners if each[1:3] == (source, replica)), Owner(source, source, replica, None))


def _set(state: State, gang: Gang, owners: tuple[Owner, ...]) -> None:
    index = state.workloads.gangs
    for owner in (each for each in gang.owners if each.top in index):
        discard(index[owner.top], owner.replica, gang.key)
        if not index[owner.top]:
            del index[owner.top]
    gang.owners = owners
    for owner in owners:
        index.setdefault(owner.top, {}).setdefault(owner.replica, {})[gang.key] = None


def _told_size(traits: Iterable[Traits]) -> Membership | None:
    return next((each.membership for each in traits if each.membership and each.membership.size), None)


def _templates(state: State, owner: Owner, told: Membership | None) -> tuple[Template, ...]:
    """A size that the pods tell wins over the spec's, which a rollout may have changed since they were made."""
    top = top_of(state, owner)
    source = top and state.workloads.by_key.get(owner.source)
    templates = (source and source.templates) or (top and top.templates) or ()
    if told is None or told.size is None:
        return templates
    templates = templates or (
        Template(LEADER, 1, 1, essential=True),
        Template(WORKER, 1, 1, after=(LEADER,), essential=True),
    )
    workers = told.size - 1
    return tuple(replace(each, count=workers, minimum=workers) if each.name == WORKER else each for each in templates)


def _are_own(gang: Gang, owner: Owner, templates: list[Template], traits: list[Traits]) -> Iterator[bool]:
    is_named = "/" not in gang.key.name
    if traits and not is_named and not gang.key.name.startswith(f"{owner.top.kind}/"):
        # The gang is one controller's below the top, which has templates of its own or shares those of its role.
        if any(_controller_of(each) == gang.key.name for each in templates):
            return (_controller_of(each) == gang.key.name for each in templates)
        names = set(map(template_of, traits))
        roles = {each.role for each in templates if each.name in names}
        return (each.role in roles for each in templates)
    groups = [each.pod.traits.group if each.pod else None for each in templates]
    # An operator may add the group to its pods by itself, and then no template names it.
    joins = (not any(groups) or group == (gang.key.name if is_named else None) for group in groups)
    if is_named or not traits or any(each.settings.min_member for each in traits):
        return joins
    return (is_own and not _has_gangs_below(owner, each) for is_own, each in zip(joins, templates, strict=True))


def _controller_of(template: Template) -> str:
    controller = template.pod.traits.controller if template.pod else None
    return f"{controller.kind}/{controller.name}" if controller else ""


def _has_gangs_below(owner: Owner, template: Template) -> bool:
    """Whether its pods state a minimum, which makes a gang of each of their controllers below the top."""
    if owner.replica is not None or template.pod is None or not template.pod.traits.settings.min_member:
        return False
    return not _controller_of(template).startswith(f"{owner.source.kind}/")
