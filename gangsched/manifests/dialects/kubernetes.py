"""Kubernetes' own PodGroup: v1alpha2 in 1.36, and v1beta1 from 1.37. A pod joins it with `spec.schedulingGroup`."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from gangsched.manifests.dialects.words import LONGEST_LABEL, GroupApi, Source, Vocabulary, Words
from gangsched.manifests.meta import Wire
from gangsched.manifests.status import Json, condition_json
from gangsched.model.groups import MAX_MEMBERS, Dialect, PodGroup
from gangsched.model.reasons import Phase, Reason
from gangsched.model.reports import Condition, Report

KUBERNETES = Dialect("scheduling.k8s.io", 4, minimum_field="minCount", is_built_in=True)

_FINAL = "PodGroupInitiallyScheduled"
"""Once this condition is true, it stays so."""
_SCHEDULED = {"v1alpha2": "PodGroupScheduled", "v1beta1": _FINAL}
_DISRUPTION = "DisruptionTarget"
_BY_US = "gangsched: "
"""Begins the message of our DisruptionTarget. kube-scheduler sets that too, with the same reason."""
_ERRORS = (Reason.INVALID_SPEC, Reason.UNSUPPORTED, Reason.BIND_FAILED)


class _Gang(Wire):
    min_count: int


class _Policy(Wire):
    basic: dict[str, Any] | None = None
    gang: _Gang | None = None


class _Topology(Wire):
    key: str


class _Spec(Wire):
    scheduling_policy: dict[str, Any]
    scheduling_constraints: dict[str, Any] | None = None
    disruption_mode: Literal["Pod", "PodGroup"] | dict[str, Any] | None = None
    priority_class_name: str | None = None
    priority: int | None = None
    preemption_policy: Literal["Never", "PreemptLowerPriority"] | None = None
    resource_claims: list[Any] | None = None
    parent_composite_pod_group_name: str | None = None


class _Constraints(Wire):
    topology: tuple[_Topology, ...] | None = None


class _KnownChoices(Wire):
    """The members that we know of the fields to which later releases may add others."""

    scheduling_policy: _Policy
    scheduling_constraints: _Constraints | None = None


def _read(source: Source) -> Words:
    return Words(source.pod.scheduling_group.pod_group_name if source.pod and source.pod.scheduling_group else None)


def _read_spec(group: PodGroup, written: object) -> PodGroup:
    spec, known = msgspec.convert(written, _Spec), msgspec.convert(written, _KnownChoices)
    policy, mode = known.scheduling_policy, spec.disruption_mode
    topology = (known.scheduling_constraints and known.scheduling_constraints.topology) or ()
    if len(_set_in(spec.scheduling_policy)) != 1:
        raise ValueError("schedulingPolicy must have exactly one of basic and gang")
    if isinstance(mode, dict) and len(_set_in(mode)) != 1:
        raise ValueError("disruptionMode must have exactly one of single and all")
    if policy.gang and not 1 <= policy.gang.min_count <= MAX_MEMBERS:
        raise ValueError(f"minCount is {policy.gang.min_count}, but must be from 1 to {MAX_MEMBERS}")
    if not all(each.key for each in topology):
        raise ValueError("the key of schedulingConstraints.topology is empty")
    if spec.priority is not None and not -(2**31) <= spec.priority < 2**31:
        raise ValueError(f"priority is {spec.priority}, which is no 32-bit integer")
    settings = replace(
        group.settings,
        min_member=policy.gang.min_count if policy.gang else group.settings.min_member,
        required=topology[0].key[:LONGEST_LABEL] if topology else group.settings.required,
    )
    return replace(
        group,
        settings=settings,
        priority_class=spec.priority_class_name or None,
        # Admission writes 0 into a group that names no class, which is no wish of its author's.
        priority=spec.priority if spec.priority_class_name else spec.priority or None,
        preempts=spec.preemption_policy != "Never",
        is_evicted_whole="all" in _set_in(mode) if isinstance(mode, dict) else mode == "PodGroup",
        is_basic=policy.basic is not None,
        unsupported=next(_unsupported(spec, len(topology)), None),
    )


def _set_in(choices: Mapping[str, Any] | None) -> set[str]:
    return {name for name, value in (choices or {}).items() if value is not None}


def _unsupported(spec: _Spec, topologies: int) -> Iterator[str]:
    if spec.parent_composite_pod_group_name:
        yield "spec.parentCompositePodGroupName (a gang of gangs)"
    if spec.resource_claims:
        yield "spec.resourceClaims (claims of the whole group)"
    if topologies > 1:
        yield "more than one key in spec.schedulingConstraints.topology"
    for name, choices, known in (
        ("schedulingPolicy", spec.scheduling_policy, {"basic", "gang"}),
        ("schedulingConstraints", spec.scheduling_constraints, {"topology"}),
        ("disruptionMode", spec.disruption_mode, {"single", "all"}),
    ):
        if isinstance(choices, dict):
            yield from (f"spec.{name}.{each[:64]}" for each in sorted(_set_in(choices) - known))


def _status(report: Report, group: PodGroup, current: Mapping[str, Any], now: float) -> Json:
    """Others' conditions stay as they are, and where they are."""
    conditions = {each.get("type"): each for each in current.get("conditions") or ()}
    scheduled = _SCHEDULED[group.api_version.rpartition("/")[2]]
    for wanted in list(_conditions(report, scheduled, conditions)):
        conditions[wanted.type] = condition_json(wanted, conditions.get(wanted.type), group.generation, now)
    return {"conditions": list(conditions.values())} if conditions else {}


def _conditions(report: Report, scheduled: str, before: Mapping[str, Mapping[str, Any]]) -> Iterator[Condition]:
    holding = {each.type: each for each in report.conditions if each.holds}
    was_true = {name for name, each in before.items() if each.get("status") == "True"}
    whole = holding.get("Scheduled")
    # Where each pod is a gang by itself, all report. The first to start settles it, and none rewords another's.
    is_one_of_many = report.own_group is None
    if scheduled not in was_true or not (scheduled == _FINAL or is_one_of_many):
        reason = "SchedulerError" if report.reason in _ERRORS else "Unschedulable"
        if whole:
            yield replace(whole, type=scheduled)
        elif report.waiting and not (is_one_of_many and before.get(scheduled, {}).get("reason") == reason):
            yield Condition(scheduled, False, reason, f"{report.reason}: {report.message}")

    if is_one_of_many:
        return
    if whole:
        if _DISRUPTION in was_true and before[_DISRUPTION].get("message", "").startswith(_BY_US):
            yield Condition(_DISRUPTION, False, "Scheduled", f"{_BY_US}the gang has its minimum again")
    # The loss of surplus members is no disruption of the group.
    elif "Preempted" in holding and not report.counts.scheduled and report.phase is not Phase.FAILED:
        yield Condition(_DISRUPTION, True, "PreemptionByScheduler", _BY_US + holding["Preempted"].message)


VOCABULARY = Vocabulary(
    labels=(),
    annotations=(),
    read=_read,
    dialect=KUBERNETES,
    pod_field="scheduling_group",
    api=GroupApi(KUBERNETES, tuple(_SCHEDULED), _read_spec, _status, shares_conditions=True),
)
