"""What PyTorchJob, TFJob and MPIJob share: replica specs by type, a run policy, and their pods' labels."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from msgspec import field

from gangsched.manifests.meta import Condition, Meta, Owner, Wire
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.workloads.common import clock, holds, lowered, may_suspend, read_workload
from gangsched.manifests.workloads.kind import Member
from gangsched.manifests.workloads.templates import PodTemplate, draft_pod, owned_by, read_template
from gangsched.model.pods import Controller, Membership
from gangsched.model.workloads import Template, Workload

SUSPEND = ("spec", "runPolicy", "suspend")
JOB_NAME, JOB_ROLE = "training.kubeflow.org/job-name", "training.kubeflow.org/job-role"
OPERATOR, REPLICA_TYPE = "training.kubeflow.org/operator-name", "training.kubeflow.org/replica-type"


class ReplicaSpec(Wire):
    template: PodTemplate = field(default_factory=PodTemplate)
    replicas: int | None = None
    restart_policy: str = ""

    def count(self, default: int = 1) -> int:
        return default if self.replicas is None else self.replicas

    def draft(self, meta: Meta, owner: Owner, labels: Mapping[str, str], default_policy: str) -> PodManifest:
        """Under ExitCode it is the operator that restarts a pod, and not the kubelet."""
        policy = "Never" if self.restart_policy == "ExitCode" else self.restart_policy or default_policy
        return draft_pod(self.template, meta.namespace, owner, {JOB_NAME: meta.name, **labels}, restart_policy=policy)


class _SchedulingPolicy(Wire):
    min_available: int | None = None
    queue: str | None = None


class RunPolicy(Wire):
    scheduling_policy: _SchedulingPolicy = field(default_factory=_SchedulingPolicy)
    active_deadline_seconds: int | None = None
    suspend: bool = False
    managed_by: str | None = None


class JobStatus(Wire):
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()


def read_replicas(kind: str, meta: Meta, specs: Mapping[str, ReplicaSpec], default_policy: str) -> list[Template]:
    """The templates of one of training-operator's jobs, with the head first."""
    by_type = {name.lower(): spec for name, spec in sorted(specs.items())}
    heads = by_type.keys() & {"chief", "master"}
    templates = []
    for name in sorted(by_type, key=lambda name: name not in (heads or {"worker"})):
        spec, labels = by_type[name], {OPERATOR: f"{kind.lower()}-controller", REPLICA_TYPE: name}
        # With no master, the first worker is the head. The template stands for the others, if there are any.
        if name in heads or (not heads and name == "worker" and spec.count() == 1):
            labels[JOB_ROLE] = "master"
        draft = spec.draft(meta, owned_by("kubeflow.org/v1", kind, meta), labels, default_policy)
        templates.append(read_template(draft, spec.count(), role=name, essential=draft.spec.restart_policy == "Never"))
    return templates


def read_replica(kind: str, pod: PodManifest, controller: Controller | None, essential: bool) -> Member | None:
    if controller is None or controller.kind != kind:
        return None
    role, head = pod.metadata.labels[REPLICA_TYPE].lower(), pod.metadata.labels.get(JOB_ROLE) == "master"
    return Membership(controller, role, head=head, essential=essential), role


def at_least(templates: list[Template], policy: RunPolicy) -> list[Template]:
    """Applies minAvailable. It never takes away the first template's first pod, which is the head."""
    return lowered(templates, policy.scheduling_policy.min_available, {each.name: 1 for each in templates[:1]})


def read_run(
    kind: str,
    meta: Meta,
    templates: Iterable[Template],
    specs: Mapping[str, ReplicaSpec],
    policy: RunPolicy,
    status: JobStatus,
    operator: str = "kubeflow.org/training-operator",
    **fields: Any,
) -> Workload:
    return read_workload(
        kind,
        meta,
        templates,
        is_gang=True,
        queue=policy.scheduling_policy.queue,
        has_ended=holds(status.conditions, "Succeeded", "Failed"),
        can_suspend=may_suspend(meta, (each.template for each in specs.values()), policy.managed_by, operator),
        suspended=policy.suspend,
        **clock(policy.active_deadline_seconds, status.start_time, policy.suspend),
        **fields,
    )
