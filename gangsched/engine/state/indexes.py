"""Indexes are dicts of dicts, which hold no empty entry."""

from collections.abc import Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Inner = TypeVar("Inner", bound=Hashable)


def discard(index: dict[K, dict[Inner, V]], key: K, member: Inner) -> None:
    """Remove a member from an index, and its key with the last one."""
    if key in index:
        index[key].pop(member, None)
        if not index[key]:
            del index[key]
