"""Which nodes a shape may use at all: selectors, node affinity, taints and cordons."""

from collections.abc import Iterator

import numpy as np

from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.nodes import Nodes
from gangsched.model.nodes import CORDON, Taint
from gangsched.model.shapes import NodeFilter
from gangsched.model.tolerations import Toleration

_HARD = ("NoSchedule", "NoExecute")


def eligible(nodes: Nodes, wanted: NodeFilter) -> Mask:
    return nodes.derived(
        wanted, lambda: selected(nodes, wanted) & tolerated(nodes, wanted) & declaring(nodes, wanted.features)
    )


def declaring(nodes: Nodes, features: tuple[str, ...]) -> Mask:
    """The nodes that declare all of these features."""

    def build() -> Mask:
        return np.array([bool(n and all(each in n.features for each in features)) for n in nodes.rows], np.bool_)

    return nodes.derived(("declaring", features), build) if features else np.ones(len(nodes.rows), np.bool_)


def selected(nodes: Nodes, wanted: NodeFilter) -> Mask:
    """The nodes that match the node selector and the required node affinity."""
    any_term = np.zeros(len(nodes.rows), np.bool_)
    for term in wanted.terms:
        any_term |= nodes.matching(term)
    return any_term & nodes.matching(wanted.selector)


def tolerated(nodes: Nodes, wanted: NodeFilter) -> Mask:
    """The nodes whose NoSchedule and NoExecute taints are all tolerated. A cordon counts as a taint."""
    tolerations = wanted.tolerations
    return nodes.derived(("tolerated", tolerations), lambda: np.equal(count_taints(nodes, tolerations, _HARD), 0))


def tolerated_but_for_cordons(nodes: Nodes, wanted: NodeFilter) -> Mask:
    """Like `tolerated`, but as topology spread sees it: a cordon counts only once the node has the matching taint."""
    bare = nodes.derived("bare cordons", lambda: np.array([bool(n and n.bare_cordon) for n in nodes.rows], np.bool_))
    lenient = NodeFilter(tolerations=(*wanted.tolerations, Toleration(CORDON.key, "Exists", effect=CORDON.effect)))
    return np.where(bare, tolerated(nodes, lenient), tolerated(nodes, wanted))


def count_taints(nodes: Nodes, tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Ints:
    """How many taints of these effects each node has that are not tolerated."""
    codes, sets = nodes.derived("taints", lambda: _taint_sets(nodes))
    return np.array([len(list(_untolerated(taints, tolerations, effects))) for taints in sets], np.int64)[codes]


def open_nodes(nodes: Nodes) -> Mask:
    """The nodes that Kubernetes itself has not tainted as cordoned or unhealthy."""

    def is_open(taints: tuple[Taint, ...]) -> bool:
        return not any(taint.key.startswith("node.kubernetes.io/") for taint in taints)

    return nodes.derived("open", lambda: np.array([bool(n and is_open(n.taints)) for n in nodes.rows], np.bool_))


def exclusion(nodes: Nodes, wanted: NodeFilter, among: Mask) -> str | None:
    """Say why some of these nodes are not eligible, in words that complete the sentence "other nodes ..."."""
    tainted = np.flatnonzero(among & selected(nodes, wanted) & ~tolerated(nodes, wanted))
    if len(tainted) and (node := nodes.rows[tainted[nodes.tie_break()[tainted].argmin()]]):
        taint = next(_untolerated(node.taints, wanted.tolerations, _HARD))
        return "are cordoned" if taint == CORDON else f"have the untolerated taint {taint.key}"
    for requirement in wanted.selector:
        if (among & ~nodes.matching((requirement,))).any():
            return f"do not match the node selector {requirement}"
    for feature in wanted.features:
        if (among & ~declaring(nodes, (feature,))).any():
            return f"do not declare the feature {feature}"
    return "do not match the node affinity" if (among & ~selected(nodes, wanted)).any() else None


def _untolerated(
    taints: tuple[Taint, ...], tolerations: tuple[Toleration, ...], effects: tuple[str, ...]
) -> Iterator[Taint]:
    return (t for t in taints if t.effect in effects and not any(each.tolerates(t) for each in tolerations))


def _taint_sets(nodes: Nodes) -> tuple[Ints, list[tuple[Taint, ...]]]:
    sets: dict[tuple[Taint, ...], int] = {}
    codes = [sets.setdefault(node.taints if node else (), len(sets)) for node in nodes.rows]
    return np.array(codes, np.int64), list(sets)
