"""All held room is this one value. Purposes differ only in the deadline and in who may use the room."""

from collections.abc import Iterable
from dataclasses import dataclass

from gangsched.model.groups import GangKey
from gangsched.model.quantities import Amounts, Tally, add
from gangsched.model.reasons import Purpose

Held = dict[str, Tally]
"""Amounts by node name. A node may be away for a while, and its room is held when it returns."""


@dataclass(frozen=True, slots=True)
class Reservation:
    gang: GangKey
    purpose: Purpose
    held: Held
    deadline: float


def hold(parts: Iterable[tuple[str, Amounts]]) -> Held:
    held: Held = {}
    for node, amounts in parts:
        add(held.setdefault(node, {}), amounts)
    return held
