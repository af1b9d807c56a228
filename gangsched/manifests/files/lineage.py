"""Finds the workloads that a pod belongs to."""

from collections.abc import Iterable, Mapping

from gangsched.model.facts import Fact
from gangsched.model.pods import Controller, Pod
from gangsched.model.workloads import Workload, WorkloadKey

Workloads = Mapping[WorkloadKey, Workload]


def workloads_in(facts: Iterable[Fact]) -> dict[WorkloadKey, Workload]:
    return {fact.key: fact for fact in facts if isinstance(fact, Workload)}


def lineage(pod: Pod, workloads: Workloads) -> list[WorkloadKey]:
    """Those that the pod names, whether they are known or not, and the known ones above them. The lowest is first."""
    found: dict[WorkloadKey, None] = {}
    for named in pod.traits.controllers:
        owner: Controller | None = named
        while owner and (key := WorkloadKey(pod.namespace, owner.kind, owner.name)) not in found:
            found[key] = None
            owner = workloads[key].owner if key in workloads else None
    return list(found)
