"""Claims, volumes and what CSI drivers publish, reduced to what placement reads."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from gangsched.model.selectors import Selector, matches

ClaimKey = tuple[str, str]
"""A claim's namespace and name."""


class Handle(NamedTuple):
    """A volume as its CSI driver knows it. A node's limit counts distinct handles."""

    driver: str
    id: str


class Disk(Struct, frozen=True):
    """A GCE, EBS, iSCSI or RBD disk that a pod names itself."""

    id: str
    shareable: bool = False
    """Whether it is mounted read-only, and of a kind that several readers on one node may share."""
    monitors: frozenset[str] = frozenset()
    """The monitors of its Ceph cluster. Images of one name are the same disk only if they share a monitor."""

    def clashes(self, other: "Disk") -> bool:
        same = self.id == other.id and (self.monitors == other.monitors or bool(self.monitors & other.monitors))
        return same and not (self.shareable and other.shareable)


class Mounts(Struct, frozen=True, gc=False):
    """A pod's volumes that bear on placement. They are no part of its shape, since claim names differ by pod."""

    claims: tuple[str, ...] = ()
    ephemeral: tuple[str, ...] = ()
    """The claims of generic ephemeral volumes, which the pod must own."""
    disks: tuple[Disk, ...] = ()
    handles: tuple[Handle, ...] = ()
    """The handles of the inline volumes that a CSI driver attaches."""


class Reach(Struct, frozen=True, cache_hash=True):
    """The nodes from which a volume can be used."""

    terms: tuple[Selector, ...] = ((),)
    """The terms of the volume's node affinity, of which one must match."""
    zones: tuple[tuple[str, frozenset[str]], ...] = ()
    """The allowed values of zone and region labels. They do not restrict a node that has no such label at all."""


ANYWHERE = Reach()


class Want(Struct, frozen=True, cache_hash=True):
    """What a claim asks of a volume. Claims that are made from one template ask the same."""

    storage_class: str = ""
    size: int = 0
    modes: frozenset[str] = frozenset({"ReadWriteOnce"})
    block: bool = False
    selector: Selector = ()
    attributes: str = ""

    @property
    def many_nodes(self) -> bool:
        return "ReadWriteMany" in self.modes or "ReadOnlyMany" in self.modes


class Claim(Struct, frozen=True):
    uid: str
    namespace: str
    name: str
    want: Want = Want()
    volume: str | None = None
    completed: bool = False
    """Whether the volume controller has finished binding it."""
    selected_node: str | None = None
    lost: bool = False
    deleting: bool = False
    owner: str | None = None
    """The UID of its controller."""
    invalid: str | None = None
    """Says what could not be read."""
    version: str = ""

    @property
    def key(self) -> ClaimKey:
        return self.namespace, self.name

    @property
    def bound(self) -> bool:
        return self.completed and self.volume is not None


class Volume(Struct, frozen=True):
    uid: str
    name: str
    storage_class: str = ""
    size: int = 0
    modes: frozenset[str] = frozenset({"ReadWriteOnce"})
    block: bool = False
    attributes: str = ""
    labels: Mapping[str, str] = {}
    reach: Reach = ANYWHERE
    handle: Handle | None = None
    available: bool = True
    deleting: bool = False
    claim: ClaimKey | None = None
    claim_uid: str = ""
    """This is empty if the volume is set aside for whichever claim has that name."""
    version: str = ""

    def satisfies(self, want: Want) -> bool:
        """Whether the volume has the size and type wanted. Nothing more is checked if it is set aside for the claim."""
        same_type = self.block == want.block and self.attributes == want.attributes
        return same_type and self.size >= want.size and not self.deleting

    def suits(self, want: Want) -> bool:
        """Whether the volume, if it is unclaimed, may be chosen for such a claim."""
        same_class = self.storage_class == want.storage_class
        return same_class and self.satisfies(want) and want.modes <= self.modes and matches(want.selector, self.labels)


class StorageClass(Struct, frozen=True):
    name: str
    provisioner: str | None = None
    """This is None if the class's volumes are made by hand."""
    driver: str | None = None
    """The CSI driver that attaches what the provisioner makes."""
    delayed: bool = True
    """Whether its claims wait for their first consumer."""
    reach: Reach = ANYWHERE


class CsiDriver(Struct, frozen=True):
    name: str
    publishes_capacity: bool = False
    must_be_installed: bool = False
    """Whether the pods of its volumes go only to nodes whose CSINode lists it."""


class CsiNode(Struct, frozen=True):
    name: str
    limits: tuple[tuple[str, int], ...] = ()
    """How many volumes of each driver the node can attach."""
    drivers: tuple[str, ...] = ()
    """The drivers that are installed on the node, with a limit or without."""


class Capacity(Struct, frozen=True):
    """Room for new volumes of one class, on some nodes."""

    uid: str
    storage_class: str
    reach: Reach
    total: int | None = None
    largest: int | None = None
    """The largest single volume. None means that none can be made."""


class Attachment(Struct, frozen=True):
    """A volume that is attached to a node, perhaps after its pod has gone."""

    name: str
    node: str
    volume: str | None


class Choice(Struct, frozen=True):
    """How an unbound claim gets its volume: this existing one or, with None, one provisioned for the node."""

    claim: Claim
    node: str
    volume: Volume | None = None


StorageFact = Claim | Volume | StorageClass | CsiDriver | CsiNode | Capacity | Attachment
