"""The functions that Kubernetes adds to CEL. They raise ValueError, which becomes an error of the evaluation."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from gangsched.model.cel_rewrite import TAG
from gangsched.model.quantities import parse_quantity

Tagged = dict[str, str]
"""A quantity or a version, in a canonical form so that equal ones are equal maps."""

_NUMBER = "0|[1-9][0-9]{0,18}"
_LABEL = f"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_VERSION = re.compile(
    rf"(({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-({_LABEL}(?:\.{_LABEL})*))?)(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
_NANO = 10**9


class Function(NamedTuple):
    name: str
    parameters: str
    """The names of their types. A leading dot makes the first one the receiver."""
    result: str
    run: Callable[..., Any]


def quantity_of(nanos: int) -> Tagged:
    return {TAG: "quantity", "nanos": str(nanos)}


def version_of(text: str, normalize: bool = False) -> Tagged:
    if normalize:
        parts = [re.sub(r"^0+(?=[0-9])", "", part) for part in text.removeprefix("v").split(".", 2)]
        text = ".".join([*parts, "0", "0"][:3])
    if not (match := _VERSION.fullmatch(text)):
        raise ValueError(f"{text[:64]!r} is not a semantic version such as 1.2.3")
    return {TAG: "version", "text": match[1]}


@lru_cache(256)
def _quantity(text: str) -> Tagged:
    if text != text.strip():
        raise ValueError(f"the quantity {text[:64]!r} has spaces")
    exact: Fraction = parse_quantity(text) * _NANO
    return quantity_of(math.ceil(exact) if exact > 0 else math.floor(exact))


def _misused(value: Any) -> Any:
    raise ValueError(f"no such overload for a {value.get(TAG, 'map')}")


def _nanos(value: Any) -> int:
    if isinstance(value, int):
        return value * _NANO
    return int(value["nanos"] if value.get(TAG) == "quantity" else _misused(value))


def _precedence(value: Tagged) -> tuple[Any, ...]:
    match = value.get(TAG) == "version" and _VERSION.fullmatch(value["text"])
    if not match:
        return tuple(_misused(value))
    labels = [(0, int(each)) if each.isdigit() else (1, each) for each in match[5].split(".")] if match[5] else []
    return int(match[2]), int(match[3]), int(match[4]), not labels, labels


def _compare(left: Tagged, right: Tagged) -> int:
    key: Callable[[Tagged], Any] = _precedence if left.get(TAG) == "version" else _nanos
    first, second = key(left), key(right)
    return int(first > second) - int(first < second)


def _as_integer(value: Tagged) -> int:
    whole, rest = divmod(_nanos(value), _NANO)
    if rest or not -(2**63) <= whole < 2**63:
        raise ValueError("cannot convert the quantity to an integer")
    return whole


def _succeeds(run: Callable[..., Any]) -> Callable[..., bool]:
    def attempt(*arguments: Any) -> bool:
        try:
            run(*arguments)
        except ValueError:
            return False
        return True

    return attempt


def _same(left: Any, right: Any) -> bool:
    """In Python, true equals 1."""
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _positions(items: list[Any], wanted: Any) -> list[int]:
    return [index for index, item in enumerate(items) if _same(item, wanted)] or [-1]


def _contains(items: list[Any], wanted: list[Any]) -> bool:
    return all(_positions(items, each) != [-1] for each in wanted)


FUNCTIONS = (
    Function("misused__", "map", "dyn", _misused),
    Function("quantity", "string", "map", _quantity),
    Function("isQuantity", "string", "bool", _succeeds(_quantity)),
    Function("sign", "map", "int", lambda value: _compare(value, quantity_of(0))),
    Function("sign", ".map", "int", lambda value: _compare(value, quantity_of(0))),
    Function("isInteger", ".map", "bool", lambda value: _succeeds(_as_integer)(quantity_of(_nanos(value)))),
    Function("asInteger", ".map", "int", _as_integer),
    Function("asApproximateFloat", ".map", "double", lambda value: _nanos(value) / _NANO),
    *(Function("add", f".map {by}", "map", lambda a, b: quantity_of(_nanos(a) + _nanos(b))) for by in ("map", "int")),
    *(Function("sub", f".map {by}", "map", lambda a, b: quantity_of(_nanos(a) - _nanos(b))) for by in ("map", "int")),
    *(Function("semver", given, "map", version_of) for given in ("string", "string bool")),
    *(Function("isSemver", given, "bool", _succeeds(version_of)) for given in ("string", "string bool")),
    Function("major", ".map", "int", lambda value: _precedence(value)[0]),
    Function("minor", ".map", "int", lambda value: _precedence(value)[1]),
    Function("patch", ".map", "int", lambda value: _precedence(value)[2]),
    Function("compareTo", ".map map", "int", _compare),
    Function("isGreaterThan", ".map map", "bool", lambda a, b: _compare(a, b) > 0),
    Function("isLessThan", ".map map", "bool", lambda a, b: _compare(a, b) < 0),
    Function("sum", ".list", "dyn", sum),
    Function("min", ".list", "dyn", min),
    Function("max", ".list", "dyn", max),
    Function("isSorted", ".list", "bool", lambda items: all(a <= b for a, b in pairwise(items))),
    *(
        Function(f"{name}__", f".list {of}", "int", lambda items, wanted, end=end: _positions(items, wanted)[end])
        for name, end in (("indexOf", 0), ("lastIndexOf", -1))
        for of in ("string", "int", "bool", "double")
    ),
    Function("sets.contains", "list list", "bool", _contains),
    Function("sets.equivalent", "list list", "bool", lambda a, b: _contains(a, b) and _contains(b, a)),
    Function("sets.intersects", "list list", "bool", lambda a, b: any(_contains(a, [each]) for each in b)),
)
