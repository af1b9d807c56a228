"""A gang's pods, grouped by their standing: waiting, placed, leaving and so on."""

from enum import IntEnum

from gangsched.model.pods import Pod, Traits


class Standing(IntEnum):
    """Where a pod is in its life. Only pods with one of the first four standings count as members."""

    WAITING = 0
    GATED = 1
    WRONG_SCHEDULER = 2
    """The pod is unbound, and names another scheduler."""
    PLACED = 3
    """The pod was bound by any scheduler, or is being bound by us."""
    LEAVING = 4
    SUCCEEDED = 5
    FAILED = 6


class GangPods:
    __slots__ = ("_by_standing", "placings", "standing", "traits")

    def __init__(self) -> None:
        self._by_standing: tuple[dict[str, Pod], ...] = ({}, {}, {}, {}, {}, {}, {})
        self.standing: dict[str, Standing] = {}
        """The standing of each pod, by UID."""
        self.traits: dict[Traits, int] = {}
        """How many members have each set of traits. It is empty if the gang has no member."""
        self.placings = 0
        """How many times a pod has become a placed member. Results about placed members are stale once it changes."""

    def __getitem__(self, standing: Standing) -> dict[str, Pod]:
        return self._by_standing[standing]

    def get(self, uid: str) -> Pod:
        return self._by_standing[self.standing[uid]][uid]

    def members(self) -> list[Pod]:
        return [pod for some in self._by_standing[: Standing.LEAVING] for pod in some.values()]

    def all(self) -> list[Pod]:
        """The members, and also the pods that are terminating or have ended."""
        return [pod for some in self._by_standing for pod in some.values()]

    def file(self, pod: Pod, standing: Standing) -> None:
        self.standing[pod.uid] = standing
        self._by_standing[standing][pod.uid] = pod
        if standing is Standing.PLACED:
            self.placings += 1
        if standing < Standing.LEAVING:
            self.traits[pod.traits] = self.traits.get(pod.traits, 0) + 1

    def unfile(self, uid: str) -> None:
        standing = self.standing.pop(uid)
        traits = self._by_standing[standing].pop(uid).traits
        if standing < Standing.LEAVING:
            self.traits[traits] -= 1
            if not self.traits[traits]:
                del self.traits[traits]
