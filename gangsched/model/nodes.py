"""Nodes, reduced to what placement reads. An update that leaves the value equal causes no new decision."""

from collections.abc import Mapping

from msgspec import Struct

from gangsched.model.quantities import Amounts

PODS_PER_NODE = 110


class Taint(Struct, frozen=True):
    key: str
    effect: str
    value: str = ""


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Node(Struct, frozen=True):
    name: str
    allocatable: Amounts
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    """A cordoned node has `CORDON` among them."""
    bare_cordon: bool = False
    """Whether it is cordoned, but Kubernetes has yet to give it that taint."""
    ready: bool = True
    features: tuple[str, ...] = ()
    """The features that its kubelet declares."""
    devices: Amounts = ()
    """The part of `allocatable` that the engine has added for the devices which the node reaches."""
    created: float = 0
