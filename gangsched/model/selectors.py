"""Label selectors, for nodes, pods and namespaces alike."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

NODE_NAME = "the node's name"
"""Stands for `metadata.name` in a node selector. No label can have this key."""

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]


def as_int64(text: str) -> int | None:
    """Parse an integer as Go does, which is stricter than `int`. Returns None if that fails."""
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,63}", text) and -(2**63) <= int(text) < 2**63 else None


class Requirement(Struct, frozen=True, order=True, cache_hash=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label's value meets the requirement. Pass None for a label that is absent."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or (number := as_int64(value)) is None:
            return False
        return number > int(self.values[0]) if self.operator == "Gt" else number < int(self.values[0])

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator} {','.join(self.values)}".strip()


Selector = tuple[Requirement, ...]
"""Every requirement must be met, so an empty selector matches everything."""

NOTHING: Selector = (Requirement("", "In"),)


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in selector)
