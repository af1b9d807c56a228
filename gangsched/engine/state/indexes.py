"""A helper for indexes, which are dicts of dicts that never keep an empty inner dict."""

from collections.abc import Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Inner = TypeVar("Inner", bound=Hashable)


def discard(index: dict[K, dict[Inner, V]], key: K, member: Inner) -> None:
    """Remove a member from an index, and remove its key too if no member is left."""
    if key in index:
        index[key].pop(member, None)
        if not index[key]:
            del index[key]
