"""What `Engine.node_options` returns: which nodes would give a gang more room if they were uncordoned or copied."""

from msgspec import Struct

from gangsched.model.nodes import Node
from gangsched.model.quantities import Amounts
from gangsched.model.shapes import Shape
from gangsched.model.storage import Reach

HOSTNAME = "kubernetes.io/hostname"


class PodSetOptions(Struct, frozen=True, kw_only=True):
    """The options for members that have one shape, and whose volumes are in the same places."""

    shape: Shape
    members: int
    volumes: tuple[Reach, ...]
    """Which nodes can reach each volume that they have already."""
    best_nodes: tuple[Node, ...]
    """The node on which most of them would fit if it were empty, in each domain over which they must spread."""


class NodeOptions(Struct, frozen=True, kw_only=True):
    cordoned: tuple[Node, ...]
    """The nodes on which members would fit but for a cordon. The one with the most room is first."""
    pod_sets: tuple[PodSetOptions, ...]
    """The largest pod set is first. Only the first few have `best_nodes`."""
    total: Amounts
    """What one node must offer for the whole request to fit on it."""
    domain: str | None
    """A value of the required topology label: the one where most placed members are, or else the first that exists."""
