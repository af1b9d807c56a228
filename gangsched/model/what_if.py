"""The question and the answer of `Engine.what_if`."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from gangsched.model.shapes import Shape


class Alternative(Struct, frozen=True, kw_only=True):
    """How a gang's request would differ from the one that it has."""

    shapes: Mapping[Shape, Shape] = {}
    """The new shape for the pods of each present one."""
    count: int | None = None
    """How many of the pods must be placed."""
    preferred_topology: tuple[str, ...] | None = None
    """If set, the gang prefers these node labels and requires none."""


class Prospect(Enum):
    """What would be decided for the gang if it asked for the alternative."""

    STARTS = auto()
    PREEMPTS = auto()
    WAITS = auto()
    EXCEEDS_CLUSTER = auto()
    """It would not fit even if the cluster were empty."""
