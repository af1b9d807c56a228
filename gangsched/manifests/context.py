"""Reads PriorityClasses, Namespaces and disruption budgets."""

from typing import Literal

from msgspec import field

from gangsched.manifests.annotations import PREFIX
from gangsched.manifests.dialects.words import LONGEST_NAME
from gangsched.manifests.meta import Meta, Wire
from gangsched.manifests.selectors import LabelSelector, read_selector
from gangsched.model.context import Budget, Namespace, PriorityClass, PriorityQuota
from gangsched.model.selectors import Requirement


class PriorityClassManifest(Wire):
    metadata: Meta
    value: int = 0
    preemption_policy: str = ""
    global_default: bool = False


def read_priority_class(manifest: PriorityClassManifest) -> PriorityClass:
    preempts = manifest.preemption_policy != "Never"
    return PriorityClass(manifest.metadata.name, manifest.value, preempts, manifest.global_default)


class NamespaceManifest(Wire):
    metadata: Meta


def read_namespace(manifest: NamespaceManifest) -> Namespace:
    meta = manifest.metadata
    return Namespace(meta.name, meta.labels, meta.annotations.get(f"{PREFIX}queue", "")[:LONGEST_NAME] or None)


class _Scope(Wire):
    scope_name: str = ""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = "In"
    values: tuple[str, ...] = ()


class _ScopeSelector(Wire):
    match_expressions: tuple[_Scope, ...] = ()


class _QuotaSpec(Wire):
    scope_selector: _ScopeSelector | None = None


class QuotaManifest(Wire):
    metadata: Meta
    spec: _QuotaSpec = field(default_factory=_QuotaSpec)


def read_quota(manifest: QuotaManifest) -> PriorityQuota:
    scopes = manifest.spec.scope_selector.match_expressions if manifest.spec.scope_selector else ()
    scope = (
        Requirement(each.scope_name, each.operator, each.values)
        for each in scopes
        if each.scope_name == "PriorityClass"
    )
    return PriorityQuota(manifest.metadata.namespace, manifest.metadata.name, tuple(scope))


class _BudgetSpec(Wire):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Wire):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class BudgetManifest(Wire):
    metadata: Meta
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus = field(default_factory=_BudgetStatus)


def read_budget(manifest: BudgetManifest) -> Budget:
    meta, spec, status = manifest.metadata, manifest.spec, manifest.status
    allowed = status.disruptions_allowed if status.observed_generation >= meta.generation else 0
    spares = spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or status.current_healthy >= status.desired_healthy > 0
    return Budget(meta.namespace, meta.name, read_selector(spec.selector), allowed, spares)
