"""A shape is what a pod asks of a node. Members mostly share one, so it is filtered once for all of them."""

from msgspec import Struct

from gangsched.model.devices import DeviceNeeds
from gangsched.model.quantities import Amounts
from gangsched.model.selectors import Selector
from gangsched.model.tolerations import Toleration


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
    devices: DeviceNeeds | None = None
    """Only the engine sets this."""
    unsupported: str | None = None
    """Names a hard constraint that we do not implement."""
    invalid: str | None = None
    """Says what could not be read."""
