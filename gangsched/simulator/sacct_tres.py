"""Reads Slurm's lists of trackable resources, such as `billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=64G,node=1`."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from gangsched.simulator.trace import GPU

_ENTRY = re.compile(r"([^=\s]+) ?= ?([^=\s]+)")
_AMOUNT = re.compile(r"(?i)(\d{1,20}(?:\.\d{1,9})?) ?([KMGTP]?)")
_TYPED = "gres/gpu:"
_NAMES = {"cpu": "cpu", "gres/gpu": GPU, "mem": "memory", "node": "node"}


class Tres(NamedTuple):
    amounts: dict[str, int]
    """The whole job's `cpu` in cores, GPUs, `memory` in bytes, and `node`."""
    flavors: tuple[str, ...]
    unknown: frozenset[str]
    """Which of those may have been in the part of the list that was cut off."""


@lru_cache(maxsize=4096)
def read_tres(cell: str) -> Tres:
    entries = [entry.strip() for entry in cell.split(",")]
    broken = entries.pop().removesuffix("+").partition("=")[0].lower() if cell.endswith("+") else None
    found = {}
    for entry in entries:
        if not (match := _ENTRY.fullmatch(entry)):
            raise ValueError("is not a list such as cpu=8,gres/gpu=2,mem=64G,node=1")
        found[match[1].lower()] = match[2]
    typed = {key.removeprefix(_TYPED): count(text) for key, text in found.items() if key.startswith(_TYPED)}
    amounts = {name: (memory if key == "mem" else count)(found[key]) for key, name in _NAMES.items() if key in found}
    if typed:
        amounts.setdefault(GPU, sum(typed.values()))
    unknown = set()
    if broken is not None:
        # Slurm sorts the entries, so nothing is missing that would stand before the cut.
        reached = max([broken, *found]) if [*found] == sorted(found, key=lambda key: f"{key}=") else ""
        unknown = {name for key, name in _NAMES.items() if name not in amounts and reached[: len(key)] <= key}
    is_all_typed = sum(typed.values()) >= amounts.get(GPU, 0)
    return Tres(amounts, tuple(name for name in typed if typed[name] and is_all_typed), frozenset(unknown))


def count(text: str) -> int:
    """Slurm writes 2,048 nodes as 2K."""
    amount = _amount(text, "")
    if amount.denominator != 1 and text[-1].isdigit():
        raise ValueError(f"has {text}, which is not a whole number")
    return round(amount)


def memory(text: str) -> int:
    """In bytes. Slurm's units are binary, and a bare number is in MiB."""
    return math.ceil(_amount(text, "M"))


def _amount(text: str, unit: str) -> Fraction:
    if not (match := _AMOUNT.fullmatch(text)):
        raise ValueError(f"has {text[:32]!r}, which is not an amount such as 8 or 64G")
    return Fraction(match[1]) * Fraction(1024) ** " KMGTP".index(match[2].upper() or unit or " ")
