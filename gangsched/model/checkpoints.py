"""What `Engine.checkpoint` returns."""

from typing import Protocol, TypeVar

T_co = TypeVar("T_co", covariant=True)


class Checkpoint(Protocol[T_co]):
    """An engine as it was at one moment. The engine is saved once, however many forks are made."""

    def fork(self) -> T_co:
        """A copy that goes on by itself, with no effect on the original or on other forks."""
