"""What can cure a wait. A gang sleeps until one of its cures happens."""

from enum import IntEnum, auto


class Change(IntEnum):
    FIT = auto()
    """Room was freed on a node that now holds one of the gang's members."""
    ROOM = auto()
    """Room was freed anywhere."""
    NODES = auto()
    PEERS = auto()
    """A pod was placed, left or changed, which may satisfy or lift a rule between pods."""
    DEPARTURES = auto()
    """What is expected of the placed pods has changed, other than by one leaving or by a start of ours."""
    RESERVATIONS = auto()
    """A starving gang's reservation was made or dropped, or its start has moved."""
    QUEUES = auto()
    """The queues have changed, or a running gang's priority."""
    CLAIMS = auto()
    """Gangs have started, stopped or stopped waiting, which can change whom a guarantee covers and who is owed."""
    BUDGETS = auto()
    STORAGE = auto()
    """A volume, a class, a capacity or an attach limit changed."""
    TAKEN = auto()
    """Room or a turn to reserve was taken. This cures nothing, but can make a decision futile."""


Cures = frozenset[Change]
