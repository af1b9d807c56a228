"""Keeps a plan from being a way to ask about namespaces that its author may not read.

Hiding names in the answer is not enough. Whether a planned pod starts would tell if a hidden pod has the label that
its affinity guesses, or if a hidden gang selects the node that the manifests add. So before the engine sees a plan,
every such tie is cut or refused, in a way that does not depend on what the hidden namespaces hold.
"""

from collections.abc import Callable
from dataclasses import replace as replace_in
from functools import cache

from msgspec.structs import replace

from gangsched.manifests.files.defaults import metadata_of
from gangsched.manifests.files.inventory import Entry, Inventory
from gangsched.manifests.files.objects import Manifest
from gangsched.manifests.observing.observation import Observation
from gangsched.model.context import Budget, Namespace, PriorityClass, PriorityQuota
from gangsched.model.devices import ClaimTemplate, DeviceClaim
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.selectors import matches
from gangsched.model.shapes import PodTerm, Shape
from gangsched.model.storage import Claim, Volume
from gangsched.model.workloads import Workload

_NAMESPACED = Pod | PodGroup | Workload | Budget | PriorityQuota | Claim | DeviceClaim | ClaimTemplate
NOTE = "The answer may be wrong: rules between pods are not applied across namespaces that you may not read."


def namespaces_in(manifests: list[Manifest], default: str) -> set[str]:
    metas = ((each.kind, metadata_of(each, default)) for each in manifests)
    return {meta.name if kind == "Namespace" else meta.namespace for kind, meta in metas}


def for_completing(seen: Observation, may_read: Callable[[str], bool]) -> Observation:
    """What may complete the manifests. A hidden LimitRange would show in the error for a pod that breaks it."""
    admission = [
        each for each in seen.admission if each.kind != "LimitRange" or may_read(each.body["metadata"]["namespace"])
    ]
    facts: list[Fact] = [each for each in seen.facts if isinstance(each, PriorityClass)]
    facts += (each for each in seen.facts if isinstance(each, Workload) and may_read(each.namespace))
    return replace_in(seen, facts=facts, admission=admission)


def confined(
    seen: Observation, inventory: Inventory, readable: frozenset[str]
) -> tuple[Observation, Inventory, list[str]]:
    """Raises `UserError` for an object that the viewer may not try. The list holds notes for the answer."""
    volumes = {
        each.name for each in seen.facts if isinstance(each, Volume) and each.claim and each.claim[0] in readable
    }
    for entry in inventory.entries:
        _check(entry, readable, volumes)
    labels = {each.name: each.labels for each in (*seen.facts, *inventory.facts()) if isinstance(each, Namespace)}
    has_cut = False

    def keeping(keeps: Callable[[str], bool]) -> Callable[[Fact], Fact]:
        """Each term is left with only those of its namespaces that `keeps`."""

        def term(whole: PodTerm) -> PodTerm:
            nonlocal has_cut
            named, selector = whole.namespaces, whole.namespace_selector
            if selector is not None:
                named = named.union(name for name, each in labels.items() if matches(selector, each))
            elif all(map(keeps, named)):
                return whole
            has_cut = True
            return replace(whole, namespaces=frozenset(filter(keeps, named)), namespace_selector=None)

        shape = cache(lambda each: _with_terms(each, term))
        return lambda fact: _with_shapes(fact, shape)

    inward, outward = keeping(readable.__contains__), keeping(lambda name: name not in readable)
    entries = [entry._replace(facts=list(map(inward, entry.facts))) for entry in inventory.entries]
    facts = [each if _namespace_of(each) in readable else outward(each) for each in seen.facts]
    return replace_in(seen, facts=facts), inventory._replace(entries=entries), [NOTE] * has_cut


def _check(entry: Entry, readable: frozenset[str], volumes: set[str]) -> None:
    for fact in entry.facts:
        if (namespace := _namespace_of(fact)) is None:
            raise entry.manifest.error("it bears on all namespaces, so only a user who may read them all can plan it")
        if namespace not in readable:
            raise entry.manifest.error(f"you may not list pods in namespace {namespace}")
        if isinstance(fact, Claim) and fact.volume and fact.volume not in volumes:
            raise entry.manifest.error("it may name only a volume that is bound in a namespace of yours", "spec")


def _namespace_of(fact: Fact) -> str | None:
    return fact.namespace if isinstance(fact, _NAMESPACED) else fact.name if isinstance(fact, Namespace) else None


def _with_shapes(fact: Fact, change: Callable[[Shape], Shape]) -> Fact:
    def pod(each: Pod) -> Pod:
        return each if (shape := change(each.shape)) == each.shape else replace(each, shape=shape)

    if isinstance(fact, Workload):
        return replace(fact, templates=tuple(replace(each, pod=each.pod and pod(each.pod)) for each in fact.templates))
    return pod(fact) if isinstance(fact, Pod) else fact


def _with_terms(shape: Shape, change: Callable[[PodTerm], PodTerm]) -> Shape:
    """A spread constraint counts only the pods of its own namespace."""
    return replace(
        shape,
        affinity=tuple(map(change, shape.affinity)),
        anti_affinity=tuple(map(change, shape.anti_affinity)),
        preferred_pods=tuple((weight, change(term)) for weight, term in shape.preferred_pods),
    )
