"""Arrays with one entry per row of the node table, and the count of how many pods fit on each node."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.quantities import Amounts

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Table = NDArray[Any]
"""A structured array, whose columns have names."""

Room = dict[str, Ints]
"""How much of each resource each node has free. It is negative where another scheduler has overfilled the node."""

LARGEST = 2**63 - 1
"""The engine's sums are exact Python integers. Their copies in arrays are clamped to this, which no node exceeds."""

_FEWEST_SIFTED = 500


def slots(room: Room, requests: Amounts, mask: Mask) -> Ints:
    """How many pods with these requests fit on each node in the mask."""
    count = np.zeros(len(mask), np.int64)
    for name, amount in requests:
        if amount > LARGEST:
            return count
        mask = mask & (room[name] >= amount)
        if not np.count_nonzero(mask):
            return count  # Comparing is far cheaper than dividing, and on a full cluster it is enough.
    np.multiply(mask, MAX_MEMBERS, out=count)
    for name, amount in requests:
        np.minimum(count, room[name] if amount == 1 else room[name] // amount, out=count)
    return np.maximum(count, 0, out=count)


def holds_one(room: Room, requests: Amounts, mask: Mask) -> Ints:
    """1 for each node in the mask on which such a pod fits, and 0 elsewhere. Unlike `slots`, it needs no division."""
    for name, amount in requests:
        mask = mask & (room[name] >= amount)
    return mask.astype(np.int64)


def per_domain(codes: Ints, values: Ints | Floats | Mask, domains: int) -> Floats:
    """Sum the nodes' values by topology domain. A node with the code -1 belongs to no domain."""
    if domains == 1:
        return np.array([np.add.reduce(values * (codes == 0), dtype=float)])
    if len(values) > _FEWEST_SIFTED and np.count_nonzero(values) < len(values) // 4:
        rows = values.nonzero()[0]  # On a full cluster few nodes have anything to add.
        codes, values = codes[rows], values[rows]
    return np.asarray(np.bincount(codes + 1, values, domains + 1)[1:], np.float64)


def summable(amounts: Ints) -> Ints:
    """The same amounts, converted to Python integers if their sum could overflow 64 bits."""
    return amounts if amounts.max(initial=0) < LARGEST // (len(amounts) + 1) else amounts.astype(object)
