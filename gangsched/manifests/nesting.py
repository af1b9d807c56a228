"""The API server stores free-form JSON that is nested far more deeply than Python can decode, or even skip."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

CUT = b'"gangsched.io/nested-too-deeply"'
"""It stands in for what lay too deep."""
_MOST_LEVELS = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def at_any_depth(decode: Callable[[Any], T]) -> Callable[[Any], T]:
    """Wrap a decoder of JSON, so that one tenant's object cannot make a whole list unreadable."""

    def decode_or_cut(data: Any) -> T:
        try:
            return decode(data)
        except RecursionError:
            return decode(_cut(bytes(data)))

    return decode_or_cut


def _cut(data: bytes) -> bytes:
    kept, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token.lastindex == 1:
            depth += 1
            if depth == _MOST_LEVELS:
                kept += [data[start : token.start()], CUT]
        elif token.lastindex == 2:
            if depth == _MOST_LEVELS:
                start = token.end()
            depth -= 1
    return b"".join([*kept, data[start:]])
