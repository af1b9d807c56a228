"""The affinities by which JobSet and LeaderWorkerSet give a group of pods a topology domain to itself."""

import hashlib

from msgspec.structs import replace

from gangsched.manifests.podspec import Affinity, AffinityTerm, PodSpec
from gangsched.manifests.selectors import Expression, LabelSelector


def group_key(namespace: str, name: str) -> str:
    return hashlib.sha1(f"{namespace}/{name}".encode(), usedforsecurity=False).hexdigest()


def join(spec: PodSpec, domain: AffinityTerm, label: str, key: str) -> None:
    """Require the domain of the pods that have this key. `domain` is a term that lacks only its selector."""
    affinity = spec.affinity or Affinity()
    term = replace(domain, label_selector=LabelSelector(match_expressions=(Expression(label, "In", (key,)),)))
    rules = replace(affinity.pod_affinity, required=(*affinity.pod_affinity.required, term))
    spec.affinity = replace(affinity, pod_affinity=rules)


def repel(spec: PodSpec, domain: AffinityTerm, label: str, key: str, *among: Expression) -> None:
    """Refuse a domain with pods that have another key."""
    affinity = spec.affinity or Affinity()
    others = (Expression(label, "Exists"), Expression(label, "NotIn", (key,)), *among)
    term = replace(domain, label_selector=LabelSelector(match_expressions=others))
    rules = replace(affinity.pod_anti_affinity, required=(*affinity.pod_anti_affinity.required, term))
    spec.affinity = replace(affinity, pod_anti_affinity=rules)
