"""Suggestions for a gang that is incomplete, or whose minimum is more than fits."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import as_new, with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.manifests.files.claim_controller import as_written
from gangsched.model.groups import OURS, PodGroup, Settings
from gangsched.model.pods import Pod, Traits
from gangsched.model.quantities import describe, freeze
from gangsched.model.reasons import Reason
from gangsched.model.shapes import Shape
from gangsched.model.text import counted, listed
from gangsched.model.what_if import Alternative, Prospect


def create_group(case: Case) -> Iterator[Trial]:
    if case.gang.reason is Reason.POD_GROUP_NOT_FOUND:
        (namespace, name, _), size = case.gang.key, len(case.gang.members)
        dialect = next((pod.traits.dialect for pod in case.gang.members if pod.traits.dialect.is_built_in), OURS)
        text = f"create the PodGroup {name} with {dialect.minimum_field} {size}"
        change = Change(kind="CreatePodGroup", text=text, min_member=size)
        yield case.try_edit(Edit(change, [PodGroup(namespace, name, "new", dialect, Settings(size))], unblocks=True))


def set_scheduler_name(case: Case) -> Iterator[Trial]:
    if case.gang.reason is Reason.WRONG_SCHEDULER:
        wrong, ours = case.gang.wrong_scheduler, case.view.policy.scheduler_names[0]
        names = sorted(pod.name for pod in wrong)
        text = f"re-create {listed(names)} with schedulerName {ours}"
        pods = [as_new(case, replace(pod, traits=replace(pod.traits, scheduler=ours))) for pod in wrong]
        yield case.try_edit(Edit(Change(kind="SetSchedulerName", text=text, names=names), pods, wrong, unblocks=True))


def remove_gates(case: Case) -> Iterator[Trial]:
    if case.gang.reason is Reason.WAITING_FOR_MEMBERS and (gated := case.gang.gated):
        names = sorted(pod.name for pod in gated)
        change = Change(kind="RemoveGates", text=f"remove the scheduling gates of {listed(names)}", names=names)
        yield case.try_edit(Edit(change, [replace(pod, gated=False) for pod in gated], unblocks=True))


def add_members(case: Case) -> Iterator[Trial]:
    gang = case.gang
    is_lone_pod = not gang.group and gang.key.name.startswith("Pod/")
    if gang.reason is not Reason.WAITING_FOR_MEMBERS or is_lone_pod:
        return
    unbound = gang.waiting + gang.gated
    short = Counter(dict(gang.missing_roles)) - Counter(pod.traits.role for pod in unbound)
    short += {"": gang.missing - len(unbound) - short.total()}  # The empty role stands for members of any role.
    pods, parts, copied, caveat = [], [], [], ""
    for role, count in short.items():
        template = _template(case, role)
        part = counted(count, "member") + (f" with the role {role}" if role else "")
        if template.name:
            part += f" like {template.name}"
            copied.append(template.name)
        elif len(template.shape.requests) > 1:
            part += f" of {describe(template.shape.requests)} each"
        else:
            caveat = ", of a size that fits"
        if ordered := next((each for each in gang.workloads if each.starts_in_order), None):
            caveat = "" if gang.placed else f" ({ordered.advice})"
        parts.append(part)
        names = [f"{gang.key.name}+{role}{number}" for number in range(count)]
        claims = as_written(template.claims)
        pods += [replace(as_new(case, template), uid=name, name=name, claims=claims) for name in names]
    if pods:
        change = Change(kind="AddMembers", text=f"add {' and '.join(parts)}{caveat}", members=dict(short), names=copied)
        yield case.try_edit(Edit(change, pods, unblocks=True))


def lower_minimum(case: Case) -> Iterator[Trial]:
    gang, request, settings = case.gang, case.request, case.gang.settings
    have = len(gang.placed) + gang.credited
    lowest = max(1, have, sum(count for _, count in settings.roles))
    if request and not request.partial and not settings.leader_first:

        def is_too_many(minimum: int) -> bool:
            return case.what_if(Alternative(count=minimum - have)) is not Prospect.STARTS

        fewest_to_place = max(1, sum(count for _, count in request.roles))
        sizes = range(max(lowest, have + fewest_to_place), settings.minimum)
        fitting = bisect_left(sizes, True, key=is_too_many)
        minimum = sizes[fitting - 1] if fitting else have
    elif gang.reason is Reason.WAITING_FOR_MEMBERS:
        minimum = have + len(gang.waiting)
    else:
        return
    if lowest <= minimum < settings.minimum:
        field = gang.group.dialect.minimum_field if gang.group else "gangsched.io/min-member"
        change = Change(kind="LowerMinMember", text=f"lower {field} to {minimum}", min_member=minimum)
        yield case.try_edit(Edit(change, with_settings(case, min_member=minimum)))


def _template(case: Case, role: str) -> Pod:
    """The pod to copy for new members: one of that role if possible, and of the commonest shape.

    A gang without pods gets a nameless one that asks for an equal share of the PodGroup's minResources.
    """
    gang, schedulers = case.gang, case.view.policy.scheduler_names
    ours = [pod for pod in gang.members or gang.pods if pod.traits.scheduler in schedulers]
    if candidates := [pod for pod in ours if role and pod.traits.role == role] or ours:
        shapes = Counter(pod.shape for pod in candidates)
        chosen = max(candidates, key=lambda pod: (shapes[pod.shape], pod.name))
        return replace(chosen, traits=replace(chosen.traits, role=role or chosen.traits.role))
    min_resources = gang.group.min_resources if gang.group else ()
    share = {name: amount // gang.settings.minimum for name, amount in min_resources}
    traits = Traits(schedulers[0], gang.key.name, gang.group.dialect if gang.group else OURS, role)
    return Pod("", gang.key.namespace, "", Shape(freeze(share | {"pods": 1})), traits)
