"""Remedies for a gang that is incomplete, or whose minimum is more than fits."""

import dataclasses
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.core.records.decisions import Start
from gangsched.core.records.gang import Standing
from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import as_new, with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.groups import Dialect, PodGroup, Settings
from gangsched.model.pods import Pod, Traits
from gangsched.model.quantities import describe, freeze
from gangsched.model.reasons import Reason
from gangsched.model.shapes import Shape
from gangsched.model.text import counted, listed


def create_group(case: Case) -> Iterator[Trial]:
    if _waits_for(case, Reason.POD_GROUP_NOT_FOUND):
        (namespace, name, _), size = case.gang.key, len(case.gang.members())
        change = Change(
            kind="CreatePodGroup", text=f"create the PodGroup {name} with minMember {size}", min_member=size
        )
        yield case.attempt(Edit(change, [PodGroup(namespace, name, "new", settings=Settings(size))], unblocks=True))


def set_scheduler_name(case: Case) -> Iterator[Trial]:
    if _waits_for(case, Reason.WRONG_SCHEDULER):
        strays, ours = list(case.gang.pods[Standing.STRAY].values()), case.state.policy.scheduler_names[0]
        names = sorted(pod.name for pod in strays)
        change = Change(
            kind="SetSchedulerName", text=f"re-create {listed(names)} with schedulerName {ours}", names=names
        )
        pods = [as_new(case, replace(pod, traits=replace(pod.traits, scheduler=ours))) for pod in strays]
        yield case.attempt(Edit(change, pods, strays, unblocks=True))


def remove_gates(case: Case) -> Iterator[Trial]:
    if _waits_for(case, Reason.WAITING_FOR_MEMBERS) and (gated := case.gang.pods[Standing.GATED].values()):
        names = sorted(pod.name for pod in gated)
        change = Change(kind="RemoveGates", text=f"remove the scheduling gates of {listed(names)}", names=names)
        yield case.attempt(Edit(change, [replace(pod, gated=False) for pod in gated], unblocks=True))


def add_members(case: Case) -> Iterator[Trial]:
    gang = case.gang
    if not _waits_for(case, Reason.WAITING_FOR_MEMBERS) or (not gang.group and gang.key.name.startswith("Pod/")):
        return
    total, roles = gang.missing()
    unbound = [*gang.waiting.values(), *gang.pods[Standing.GATED].values()]
    short = Counter(roles) - Counter(pod.traits.role for pod in unbound)
    short += {"": total - len(unbound) - short.total()}
    pods, parts, models, caveat = [], [], [], ""
    for role, count in short.items():
        model = _model(case, role)
        part = counted(count, "member") + (f" with the role {role}" if role else "")
        if model.name:
            part += f" like {model.name}"
            models.append(model.name)
        elif len(model.shape.requests) > 1:
            part += f" of {describe(model.shape.requests)} each"
        else:
            caveat = ", of a size that fits"
        if (owner := model.traits.controller) and (made := case.state.stateful_sets.get(owner.uid)) and made.ordered:
            caveat = "" if gang.placed else f", by re-creating {owner.name} with podManagementPolicy: Parallel"
        parts.append(part)
        names = [f"{gang.key.name}+{role}{number}" for number in range(count)]
        pods += [replace(as_new(case, model), uid=name, name=name) for name in names]
    if pods:
        change = Change(kind="AddMembers", text=f"add {' and '.join(parts)}{caveat}", members=dict(short), names=models)
        yield case.attempt(Edit(change, pods, unblocks=True))


def lower_minimum(case: Case) -> Iterator[Trial]:
    gang, demand = case.gang, case.demand
    have = len(gang.placed) + sum(gang.credited().values())
    lowest = max(1, have, sum(count for _, count in gang.spec.roles))
    if demand and not demand.partial and not gang.spec.stage:

        def is_too_many(minimum: int) -> bool:
            return not isinstance(case.decide(dataclasses.replace(demand, total=minimum - have)), Start)

        sizes = range(max(lowest, have + max(1, sum(demand.roles.values()))), gang.spec.minimum)
        fitting = bisect_left(sizes, True, key=is_too_many)
        minimum = sizes[fitting - 1] if fitting else have
    elif _waits_for(case, Reason.WAITING_FOR_MEMBERS):
        minimum = have + len(gang.waiting)
    else:
        return
    if lowest <= minimum < gang.spec.minimum:
        field = "minMember" if gang.group else "gangsched.io/min-member"
        change = Change(kind="LowerMinMember", text=f"lower {field} to {minimum}", min_member=minimum)
        yield case.attempt(Edit(change, with_settings(case, min_member=minimum)))


def _waits_for(case: Case, reason: Reason) -> bool:
    return case.gang.shown is not None and case.gang.shown.reason is reason


def _model(case: Case, role: str) -> Pod:
    """A member of that role, or else of the commonest shape. With no member, an equal share of minResources."""
    gang = case.gang
    known = gang.members() or gang.all_pods()
    members = [pod for pod in known if case.state.is_ours(pod.traits.scheduler)]
    if members := [pod for pod in members if role and pod.traits.role == role] or members:
        shapes = Counter(pod.shape for pod in members)
        model = max(members, key=lambda pod: (shapes[pod.shape], pod.name))
        return replace(model, traits=replace(model.traits, role=role or model.traits.role))
    share = {name: amount // gang.spec.minimum for name, amount in (gang.group.min_resources if gang.group else ())}
    dialect = gang.group.dialect if gang.group else Dialect.OURS
    traits = Traits(case.state.policy.scheduler_names[0], gang.key.name, dialect, role)
    return Pod("", gang.key.namespace, "", Shape(freeze(share | {"pods": 1})), traits)
