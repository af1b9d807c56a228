"""Finds the nodes from which a volume can be used.

Every node may have a local volume, so nodes are looked up by label value instead of being scanned for each volume.
"""

from collections import defaultdict

import numpy as np
from cachetools import LRUCache

from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.nodes import Nodes
from gangsched.model.selectors import Selector, matches
from gangsched.model.storage import Reach

ZONE = "topology.kubernetes.io/zone"
_NEW_NAME = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_ZONE_LABELS = frozenset({*_NEW_NAME, *_NEW_NAME.values()})
_MOST_ROWS_KEPT = 2_000_000


def rows_of(nodes: Nodes, reach: Reach) -> Ints:
    """The sorted rows of the nodes within reach. The result is cached, so callers must not alter it."""
    known: LRUCache[Reach, Ints] = nodes.derived("reaches", lambda: LRUCache(_MOST_ROWS_KEPT, lambda x: len(x) + 40))
    try:
        return known[reach]
    except KeyError:
        found = {row for term in reach.terms for row in _matching(nodes, term)}
        rows = known[reach] = np.array(sorted(row for row in found if _in_zones(nodes, row, reach)), np.int64)
        return rows


def mask_of(nodes: Nodes, reach: Reach) -> Mask:
    mask = np.zeros(len(nodes.rows), np.bool_)
    mask[rows_of(nodes, reach)] = True
    return mask


def _matching(nodes: Nodes, term: Selector) -> list[int]:
    named = (
        [row for value in each.values for row in _by_value(nodes, each.key).get(value, ())]
        for each in term
        if each.operator == "In"
    )
    candidates = min(named, key=len, default=None)
    if candidates is None:
        return [int(row) for row in np.flatnonzero(nodes.matching(term))]
    return [row for row in candidates if (node := nodes.rows[row]) and matches(term, node.labels)]


def _by_value(nodes: Nodes, key: str) -> dict[str, list[int]]:
    def build() -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, node in enumerate(nodes.rows):
            if node and key in node.labels:
                rows[node.labels[key]].append(row)
        return rows

    return nodes.derived(("rows by value", key), build)


def _in_zones(nodes: Nodes, row: int, reach: Reach) -> bool:
    node = nodes.rows[row]
    if not reach.zones or node is None or _ZONE_LABELS.isdisjoint(node.labels):
        return True
    labels = node.labels
    return all(labels.get(key, labels.get(_NEW_NAME.get(key, key))) in values for key, values in reach.zones)
