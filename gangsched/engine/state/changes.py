"""What has changed since the sleeping gangs were last checked. A gang sleeps until a change that could help it."""

from collections.abc import Callable, Hashable, Iterable
from enum import IntEnum, auto
from typing import Any, TypeVar

from gangsched.engine.state.memo import Memo
from gangsched.engine.state.nodes import Nodes
from gangsched.model.quantities import Amounts

T = TypeVar("T")


class Change(IntEnum):
    """A kind of change, like kube-scheduler's cluster events. Requeue hints are stated in these terms."""

    FIT = auto()
    """Room was freed on a node on which one of the gang's members now fits."""
    ROOM = auto()
    """Room was freed anywhere."""
    NODES = auto()
    PEERS = auto()
    """A pod was placed, left or changed, which may satisfy or lift a constraint between pods."""
    ENDS = auto()
    """The expected end of a pod has changed, other than by its leaving or by a start of ours."""
    RESERVATIONS = auto()
    """A starving gang's reservation was made or dropped, or its start or its gap has changed."""
    QUEUES = auto()
    """The queues have changed, or a running gang's priority."""
    COVER = auto()
    """A gang has started, stopped or stopped waiting. That can change which gangs a guarantee covers or is owed to."""
    BUDGETS = auto()
    STORAGE = auto()
    """A volume, a class, a capacity or an attach limit changed."""
    CLAIMS = auto()
    """A claim or a reservation has let go of devices."""
    GUESSES = auto()
    """The guessed run time of some class of gangs has changed."""
    TAKEN = auto()
    """Room or a turn to reserve was taken. This helps no gang, but can make a decision unnecessary."""


class Changes:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.kinds: set[Change] = set()
        self.freed: set[int] = set()
        """The rows of the nodes that have gained room."""
        self.departed: set[tuple[str, tuple[str, ...] | None]] = set()
        """The node and queues of each pod that has left or has a new expected end. A released reservation has no
        queues.
        """
        self.reserved: set[str] | None = set()
        """The nodes to which the changes of the kind `RESERVATIONS` are confined. None if they are not confined."""
        self.guessed: set[Amounts] = set()
        """What the gangs whose guessed run time has changed ask for."""
        self.guessed_users: set[tuple[str, ...]] = set()
        """The `RunClass.user` of each class whose guess has changed."""
        self._derived = Memo(8192)

    def __bool__(self) -> bool:
        return bool(self.kinds)

    def until_the_next(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Cache a result until the next change. A long line of gangs that all must wait asks the same very often."""
        return compute() if self.kinds else self._derived(key, compute)

    def recall(self, key: Hashable) -> Any:
        """What `until_the_next` has cached under this key, or None."""
        return None if self.kinds else self._derived.get(key)

    def add(self, kind: Change) -> None:
        self.kinds.add(kind)
        if kind is Change.RESERVATIONS:
            self.reserved = None

    def note_reserved(self, nodes: Iterable[str]) -> None:
        self.kinds.add(Change.RESERVATIONS)
        if self.reserved is not None:
            self.reserved.update(nodes)

    def note_guess(self, amounts: Amounts, user: tuple[str, ...]) -> None:
        self.guessed_users.add(user)
        self.kinds.add(Change.GUESSES)
        self.guessed.add(amounts)

    def note_freed(self, node: str, queues: tuple[str, ...] | None = None) -> None:
        self.kinds.add(Change.ROOM)  # This counts even if the node is gone, since quota is freed too.
        self.departed.add((node, queues))
        if (row := self._nodes.index.get(node)) is not None:
            self.freed.add(row)

    def note_new_end(self, node: str, queues: tuple[str, ...]) -> None:
        self.kinds.add(Change.ENDS)
        self.departed.add((node, queues))

    def clear(self) -> None:
        self._derived.clear()
        self.guessed_users = set()
        self.kinds, self.freed, self.departed, self.reserved = set(), set(), set(), set()
        self.guessed = set()
