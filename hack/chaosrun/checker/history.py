"""What a run leaves behind. Times are seconds on the machine's wall clock, which the Lease uses too."""

from msgspec import Struct

GPU, DEVICES = "nvidia.com/gpu", "deviceclass.resource.kubernetes.io/gpu.nvidia.com"


class Pod(Struct, frozen=True):
    """One version of a pod, and when the watch showed it."""

    at: float
    uid: str
    name: str
    gang: str = ""
    """Empty for another scheduler's pod."""
    minimum: int = 1
    timeout: float = 60
    requests: dict[str, int] = {}
    node: str = ""
    phase: str = "Pending"
    deleting: bool = False
    gone: bool = False
    answered: bool = False
    """Whether it has a PodScheduled condition."""
    attempt: str = ""
    attempt_size: int = 0
    attempt_next: str = ""
    """The UID of another pod that its attempt meant to bind."""
    namespace: str = "default"
    queue: str = "default"
    priority: int = 0
    devices: int = 0
    """How many its claim asks for."""
    has_volume: bool = False
    version: int = 0
    """One etcd numbers the versions of all kinds, so this orders a pod and a claim however late their watches are."""

    @property
    def uses_room(self) -> bool:
        return bool(self.node) and not self.gone and self.phase not in ("Succeeded", "Failed")

    @property
    def placed(self) -> bool:
        return self.uses_room and not self.deleting

    @property
    def waits(self) -> bool:
        return not (self.node or self.gone or self.deleting) and self.phase == "Pending"


class Node(Struct, frozen=True):
    at: float
    name: str
    allocatable: dict[str, int]
    gone: bool = False
    flavor: str = ""
    zone: str = ""
    rack: str = ""


class Queue(Struct, frozen=True):
    """No queue has a parent, and none changes during a run."""

    namespace: str = "default"
    """The only one that it admits."""
    guaranteed: dict[str, int] = {}
    limit: dict[str, int] = {}


class Booking(Struct, frozen=True):
    rack: str
    start: float
    end: float
    queues: tuple[str, ...] = ()


class Claim(Struct, frozen=True):
    """One version of a pod's ResourceClaim."""

    at: float
    version: int
    name: str
    pod: str
    """Its owner's UID."""
    devices: tuple[tuple[str, str], ...] = ()
    """The node and name of each that is allocated. A claim that is gone has none."""


class Volume(Struct, frozen=True):
    """When the provisioner began to create it."""

    at: float
    pod: str
    """The UID."""
    zone: str


class Order(Struct, frozen=True):
    """An entry in the scheduler's record of evictions, and when it first tried to write it. It is not to be trusted."""

    at: float
    pods: tuple[str, ...]
    """Their UIDs."""
    reason: str
    beneficiary: str = ""


class Job(Struct, frozen=True):
    """A Job has its gang's name."""

    at: float
    name: str
    suspended: bool = False
    failed: bool = False
    gone: bool = False


class Lease(Struct, frozen=True):
    at: float
    holder: int | None
    """The process id in the holder's identity."""
    renewed: float
    duration: float


class Write(Struct, frozen=True):
    """A request that a proxy saw begin. Dry runs, access reviews and the Lease's own writes are left out."""

    began: float
    process: int
    method: str
    path: str
    status: int | None = None
    """None if no answer came."""
    suspends: bool = False

    @property
    def target(self) -> str:
        """The name of the pod, Job or PodGroup."""
        return self.path.partition("/namespaces/")[2].split("/")[2]

    @property
    def binds(self) -> bool:
        return self.path.endswith("/binding")

    @property
    def evicts(self) -> bool:
        return self.path.endswith("/eviction") or (self.method == "DELETE" and "/pods/" in self.path)

    @property
    def refused(self) -> bool:
        return self.status is not None and self.status >= 400


class Span(Struct, frozen=True):
    start: float
    end: float


class History(Struct):
    """Each list is in the order in which it was seen."""

    start: float = 0
    end: float = 0
    pods: list[Pod] = []
    nodes: list[Node] = []
    jobs: list[Job] = []
    leases: list[Lease] = []
    writes: list[Write] = []
    queues: dict[str, Queue] = {}
    bookings: list[Booking] = []
    claims: list[Claim] = []
    volumes: list[Volume] = []
    orders: list[Order] = []
    withdrawals: dict[str, float] = {}
    """When its owner began to delete each gang."""
    outages: list[Span] = []
    """When the API server throttled the leader or was out of its reach, or the machine stalled."""
    silences: list[Span] = []
    """When the leader's watches were silent, or the leader itself was frozen."""

    def gangs(self) -> dict[str, list[Pod]]:
        versions: dict[str, list[Pod]] = {}
        for pod in self.pods:
            if pod.gang:
                versions.setdefault(pod.gang, []).append(pod)
        return versions

    def arrivals(self) -> list[Pod]:
        """The first version of each pod of ours that has a node."""
        first: dict[str, Pod] = {}
        for pod in self.pods:
            if pod.gang and pod.node:
                first.setdefault(pod.uid, pod)
        return list(first.values())

    def preemptions(self) -> list[Order]:
        """The orders but rollbacks. One that only insists on pods which were ordered to go has no ground of its own."""

        def insists(order: Order) -> bool:
            others = (each for each in self.orders if each is not order and each.at <= order.at)
            grounded = (each for each in others if each.beneficiary or each.reason != "reclaim")
            return set(order.pods) <= {uid for each in grounded for uid in each.pods}

        orders = (each for each in self.orders if each.reason != "rollback")
        return [each for each in orders if each.beneficiary or each.reason != "reclaim" or not insists(each)]

    def binds_sent(self) -> dict[str, float]:
        """When the bind that was granted began, or else the first that had no answer, by the pod's name."""
        binds = [write for write in reversed(self.writes) if write.binds and not write.refused]
        return {write.target: write.began for write in sorted(binds, key=lambda write: write.status is not None)}


class Violation(Struct, frozen=True):
    at: float
    text: str
