"""The parts that all Kubernetes objects share. Structs in this package declare only the fields that we read."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from gangsched.model.quantities import Amounts, freeze, parse_quantity, to_units
from gangsched.model.times import LONGEST

Quantities = dict[str, str | int | float]


class Wire(Struct, rename="camel", gc=False, omit_defaults=True):
    """A piece of Kubernetes JSON."""


class Owner(Wire):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    api_version: str = ""

    def is_in(self, group: str) -> bool:
        """Whether its kind is that API group's. Older snapshots do not say, and are taken to mean it."""
        return not self.api_version or self.api_version.rpartition("/")[0] == group


class Condition(Wire):
    type: str = ""
    status: str = ""


class Meta(Wire):
    name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()

    def controller(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


def instant(time: datetime | None) -> float | None:
    return time.timestamp() if time else None


def read_deadline(seconds: int | None) -> int | None:
    """A huge activeDeadlineSeconds is a way of writing "none", and would end later than a date can say."""
    return seconds if seconds and 0 < seconds <= LONGEST else None


def read_amounts(quantities: Mapping[str, str | int | float]) -> Amounts:
    parsed = {name: parse_quantity(written) for name, written in quantities.items()}
    for name, quantity in parsed.items():
        if quantity < 0:
            raise ValueError(f"{name} is negative ({quantities[name]})")
    return freeze({name: to_units(name, quantity) for name, quantity in parsed.items()})
