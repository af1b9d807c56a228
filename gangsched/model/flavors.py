"""A node's flavor is its value of one label, such as its model of GPU. `RESOURCE:FLAVOR` is a resource there."""

import re
from collections.abc import Container, Iterable

from gangsched.model.quantities import Tally, is_device, total

FLAVOR_LABEL = "nvidia.com/gpu.product"
FLAVOR = re.compile("[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
"""What a node label's value may be."""


def is_flavored(name: str) -> bool:
    return ":" in name


def plain(name: str) -> str:
    return name.partition(":")[0]


def flavor_in(name: str) -> str | None:
    return name.partition(":")[2] if is_flavored(name) else None


def with_flavor(amounts: Iterable[tuple[str, int]], flavor: str, named: Container[str]) -> list[tuple[str, int]]:
    """The amounts, and again under this flavor those of devices and of the `named` resources.

    The nodes without the label have the flavor "".
    """
    found = list(amounts)
    return found + [(f"{name}:{flavor}", amount) for name, amount in found if is_device(name) or name in named]


def with_plain(guaranteed: Iterable[tuple[str, int]]) -> Tally:
    """The guarantee, with each resource raised to the sum of its flavors."""
    found = dict(guaranteed)
    for name, amount in total([(plain(name), amount)] for name, amount in found.items() if is_flavored(name)).items():
        found[name] = max(amount, found.get(name, 0))
    return found
