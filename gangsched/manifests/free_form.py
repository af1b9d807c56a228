"""The API server stores free-form JSON as it was sent: nested more deeply than Python can go, or with broken text."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

CUT = b'"gangsched.io/unreadable"'
"""It stands in for a part that could not be decoded."""
_MOST_LEVELS = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def cutting_the_unreadable(decode: Callable[[Any], T]) -> Callable[[Any], T]:
    """Wrap a decoder of JSON, so that one tenant's object cannot make a whole list unreadable."""

    def decode_or_cut(data: Any) -> T:
        try:
            return decode(data)
        except msgspec.ValidationError:
            raise
        except (RecursionError, msgspec.DecodeError, UnicodeDecodeError):
            return decode(_cut(data.encode() if isinstance(data, str) else bytes(data)))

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
        elif depth < _MOST_LEVELS and not _is_text(token[0]):
            kept += [data[start : token.start()], CUT]
            start = token.end()
    return b"".join([*kept, data[start:] if depth < _MOST_LEVELS else b""])


def _is_text(string: bytes) -> bool:
    try:
        msgspec.json.decode(string)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return False
    return True
