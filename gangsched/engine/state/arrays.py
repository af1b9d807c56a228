"""Arrays with one entry per row of the node table, and the fit count on which all placement rests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.quantities import Amounts

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Table = NDArray[Any]
"""With named columns."""

Room = dict[str, Ints]
"""Per resource, how much each node has to give. Negative where another scheduler has overfilled it."""

LARGEST = 2**63 - 1
"""Sums are exact Python integers. Only their copies in arrays are cut to this, which no node can exceed."""

_FEWEST_SIFTED = 500


def slots(room: Room, requests: Amounts, mask: Mask) -> Ints:
    """How many pods with these requests each node in the mask holds."""
    count = mask * np.int64(MAX_MEMBERS)
    for name, amount in requests:
        if amount > LARGEST:
            return count * 0
        np.minimum(count, room[name] if amount == 1 else room[name] // amount, out=count)
    return np.maximum(count, 0, out=count)


def holds_one(room: Room, requests: Amounts, mask: Mask) -> Ints:
    """As `slots`, but at most 1, which needs no division."""
    for name, amount in requests:
        mask = mask & (room[name] >= amount)
    return mask.astype(np.int64)


def per_domain(codes: Ints, values: Ints | Floats | Mask, domains: int) -> Floats:
    """Sum the nodes' values by domain. Nodes with the code -1 belong to none."""
    if domains == 1:
        return np.array([np.add.reduce(values * (codes == 0), dtype=float)])
    if len(values) > _FEWEST_SIFTED and np.count_nonzero(values) < len(values) // 4:
        rows = values.nonzero()[0]  # On a full cluster few nodes have anything to add.
        codes, values = codes[rows], values[rows]
    return np.asarray(np.bincount(codes + 1, values, domains + 1)[1:], np.float64)


def summable(amounts: Ints) -> Ints:
    """As Python's integers, if a sum of them could exceed 64 bits."""
    return amounts if amounts.max(initial=0) < LARGEST // (len(amounts) + 1) else amounts.astype(object)
