"""What the readers of slices, classes and claims share."""

import re
import sys
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from gangsched.manifests.meta import Wire
from gangsched.model.devices import Milli
from gangsched.model.quantities import parse_quantity, to_units

T = TypeVar("T")
Quantity = str | int | float
Unchecked = dict[str, Any]
"""A part that its reader checks later, so that an unknown field in it does not make the whole object unreadable."""

_UNKNOWN_FIELD = re.compile("Object contains unknown field `(.*)`", re.DOTALL)


class Strict(Wire, forbid_unknown_fields=True):
    """A piece of JSON of which we must understand every field."""


class NotImplementedField(ValueError):
    """Its text is the field's path."""


class _Cel(Strict):
    expression: str


class CelSelector(Strict):
    cel: _Cel


def expressions(selectors: tuple[CelSelector, ...] | None) -> tuple[str, ...]:
    return tuple(each.cel.expression for each in selectors or ())


def checked(part: object, into: type[T], path: str) -> T:
    """Raises ValueError with the path of the field at fault."""
    try:
        return msgspec.convert(part, into)
    except msgspec.ValidationError as error:
        cause, _, below = str(error).partition(" - at ")
        path += below.replace("`key` in ", "").strip("`$")
        if unknown := _UNKNOWN_FIELD.fullmatch(cause):
            raise NotImplementedField(f"{path}.{unknown[1][:64]}") from None
        raise ValueError(f"{path}: {cause}") from None


@lru_cache(1024)
def read_milli(written: Quantity) -> Milli:
    if (quantity := parse_quantity(written)) < 0:
        raise ValueError(f"the quantity {written} is negative")
    return to_units("", quantity * 1000)


@lru_cache(1024)
def qualified(driver: str, name: str) -> str:
    """A name without a domain belongs to the driver's."""
    return sys.intern(name if "/" in name else f"{driver}/{name}")
