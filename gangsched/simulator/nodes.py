"""Makes the nodes that the command line describes."""

from collections.abc import Sequence
from typing import NamedTuple

from gangsched.model.nodes import PODS_PER_NODE, Node
from gangsched.model.quantities import Amounts, freeze


class NodeSize(NamedTuple):
    amounts: Amounts
    flavor: str | None = None


def make_nodes(kinds: Sequence[tuple[int, NodeSize]], flavor_label: str) -> list[Node]:
    in_all = sum(count for count, _ in kinds)
    nodes: list[Node] = []
    for count, size in kinds:
        offered = dict(size.amounts)
        allocatable = freeze({"pods": max(PODS_PER_NODE, offered.get("cpu", 0) // 1000), **offered})
        labels = {flavor_label: size.flavor} if size.flavor else {}
        for _ in range(count):
            name = f"node-{len(nodes) + 1:0{len(str(in_all))}}"
            nodes.append(Node(name, allocatable, {"kubernetes.io/hostname": name, **labels}))
    return nodes
