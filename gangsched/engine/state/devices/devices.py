"""Everything that the engine knows about devices, in one place."""

from cachetools import LRUCache

from gangsched.engine.state.arrays import Ints
from gangsched.engine.state.devices.claims import DeviceClaims
from gangsched.engine.state.devices.matching import Matching
from gangsched.engine.state.devices.table import DeviceTable
from gangsched.engine.state.ledger import Ledger
from gangsched.model.devices import DeviceClass, DeviceNeeds
from gangsched.model.shapes import Shape


class Devices:
    def __init__(self, ledger: Ledger, scheduler_names: tuple[str, ...]) -> None:
        self.table = DeviceTable(ledger.nodes)
        self.matching = Matching(self.table)
        self.claims = DeviceClaims(self.table, ledger.assigned, scheduler_names)
        self.counts: dict[str, Ints] = {}
        """By resource, how many requests the devices that each node reaches could serve."""
        self.extended: dict[str, DeviceClass] = {}
        """The class that meets a plain request for each resource, on the nodes that do not advertise it."""
        self.is_edited = False
        """Whether `counts` and `extended` are out of date."""
        self.classes_are_edited = False
        self.edited_nodes: set[str] = set()
        self.edited_namespaces: set[str] = set()
        """Those whose templates have changed."""
        self.shapes: LRUCache[tuple[Shape, DeviceNeeds | None], Shape] = LRUCache(4096)
        """A cache by which equal pods share one shape."""
