"""What a run leaves behind. Times are seconds on the machine's wall clock, which the Lease uses too."""

from msgspec import Struct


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


class Violation(Struct, frozen=True):
    at: float
    text: str
