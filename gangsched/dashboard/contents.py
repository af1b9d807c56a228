"""All that one view holds, before anything is hidden from anybody."""

from typing import NamedTuple

from msgspec import Struct

from gangsched.dashboard.node_map import NodeMap, node_map
from gangsched.dashboard.page_data import PageData, page_data
from gangsched.explain.answers import QueueTree, Status
from gangsched.explain.explainer import Explainer
from gangsched.model.context import Namespace
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.workloads import Workload


class Panels(Struct, frozen=True):
    """What the page draws."""

    status: Status
    queues: QueueTree
    map: NodeMap | None
    data: PageData


class Names(NamedTuple):
    """What it takes to tell a tenant's names from the cluster's own."""

    namespaces: frozenset[str]
    busy_namespaces: frozenset[str]
    """Those with a pod, a PodGroup or a workload."""
    queues: frozenset[str]
    of_nodes: frozenset[str]
    """Their resources, and the keys of their labels and taints."""
    spaced_gangs: tuple[str, ...]
    """As namespace/name, the longest first. A name from an annotation or an owner reference may be several words."""


class Contents(NamedTuple):
    panels: Panels
    names: Names


def contents_of(explainer: Explainer) -> Contents:
    nodes = None if explainer.vital_gaps else node_map(explainer.present)
    data = page_data(explainer.view, explainer.observation.facts)
    return Contents(Panels(explainer.status(running=True), explainer.queues(), nodes, data), _names(explainer))


def _names(explainer: Explainer) -> Names:
    facts, view = explainer.observation.facts, explainer.view
    busy = frozenset(each.namespace for each in facts if isinstance(each, Pod | PodGroup | Workload))
    of_nodes = set[str]()
    for node in view.nodes:
        of_nodes.update(node.labels, (name for name, _ in node.allocatable), (taint.key for taint in node.taints))
    spaced = {str(key) for key in view.gangs if key.name.split() != [key.name]}
    return Names(
        namespaces=busy.union(each.name for each in facts if isinstance(each, Namespace)),
        busy_namespaces=busy,
        queues=frozenset(view.queues),
        of_nodes=frozenset(of_nodes),
        spaced_gangs=tuple(sorted(spaced, key=len, reverse=True)),
    )
