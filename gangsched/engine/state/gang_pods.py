"""A gang's pods, sorted by their standing in it."""

from enum import IntEnum

from gangsched.model.pods import Pod, Traits


class Standing(IntEnum):
    """The first four are members."""

    WAITING = 0
    GATED = 1
    STRAY = 2
    """Unbound, and it names another scheduler."""
    PLACED = 3
    """Bound by anyone, or being bound by us."""
    LEAVING = 4
    SUCCEEDED = 5
    FAILED = 6


class GangPods:
    __slots__ = ("_by_standing", "placings", "standing", "traits")

    def __init__(self) -> None:
        self._by_standing: tuple[dict[str, Pod], ...] = ({}, {}, {}, {}, {}, {}, {})
        self.standing: dict[str, Standing] = {}
        """By UID."""
        self.traits: dict[Traits, int] = {}
        """Of the members, with how many share each. It is empty if the gang has no member."""
        self.placings = 0
        """How often a pod has become a placed member. It tells whether what was worked out for them is still whole."""

    def __getitem__(self, standing: Standing) -> dict[str, Pod]:
        return self._by_standing[standing]

    def get(self, uid: str) -> Pod:
        return self._by_standing[self.standing[uid]][uid]

    def members(self) -> list[Pod]:
        return [pod for some in self._by_standing[: Standing.LEAVING] for pod in some.values()]

    def all(self) -> list[Pod]:
        """Also those that terminate or have ended."""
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
