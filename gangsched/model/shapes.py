"""A shape is what a pod asks of a node. Members mostly share one, so it is filtered once for all of them."""

import re

from msgspec import Struct

from gangsched.model.nodes import Taint
from gangsched.model.quantities import Amounts
from gangsched.model.selectors import Selector

_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            if not (_is_int64(taint.value) and _is_int64(self.value)):
                return False
            return int(taint.value) > int(self.value) if self.operator == "Gt" else int(taint.value) < int(self.value)
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


def _is_int64(text: str) -> bool:
    """Kubernetes compares only numbers that have no plus sign and no leading zero."""
    return bool(_INTEGER.fullmatch(text)) and -(2**63) <= int(text) < 2**63


class NodeFilter(Struct, frozen=True, cache_hash=True):
    """The constraints that depend on the node alone."""

    selector: Selector = ()
    terms: tuple[Selector, ...] = ((),)
    """The terms of the required node affinity, of which one must match."""
    tolerations: tuple[Toleration, ...] = ()
    features: tuple[str, ...] = ()
    """The features that the node must declare."""


class Port(Struct, frozen=True):
    number: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"

    def clashes(self, other: "Port") -> bool:
        same_address = self.address == other.address or "0.0.0.0" in (self.address, other.address)
        return same_address and self.number == other.number and self.protocol == other.protocol


class PodTerm(Struct, frozen=True, cache_hash=True):
    """A pod affinity term: which pods it selects, and the node label that defines its topology domains."""

    selector: Selector
    topology_key: str
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None


class Spread(Struct, frozen=True):
    """A topology spread constraint."""

    term: PodTerm
    max_skew: int = 1
    hard: bool = True
    min_domains: int = 1
    honor_affinity: bool = True
    honor_taints: bool = False


class Shape(Struct, frozen=True, cache_hash=True):
    requests: Amounts
    """The effective request, with the pod's own slot as `pods`."""
    nodes: NodeFilter = NodeFilter()
    ports: tuple[Port, ...] = ()
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    preferred_nodes: tuple[tuple[int, Selector], ...] = ()
    preferred_pods: tuple[tuple[int, PodTerm], ...] = ()
    """Preferred pod affinity with its weights; those of anti-affinity are negative."""
    unsupported: str | None = None
    """Names a hard constraint that we do not implement."""
    invalid: str | None = None
    """Says what could not be read."""
