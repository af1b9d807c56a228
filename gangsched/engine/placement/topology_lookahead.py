"""Chooses wide domains, such as blocks, so that a gang fits in the fewest narrow domains, such as racks, inside them.

Taking the largest blocks gives the fewest blocks, but smaller blocks may have larger racks. So this is solved as a
knapsack: for each count of blocks and of racks, keep the most pods that fit, then trace the best choice back.
"""

import numpy as np

from gangsched.engine.state.arrays import Floats, Ints

_MOST_NARROW = 512
_MOST_CELLS = 2_000_000


def with_fewer_inside(parent: Ints, capacity: Floats, need: int, chosen: Ints) -> Ints:
    """Return wide domains, no more than are `chosen`, in which `need` pods take fewer narrow domains.

    Returns `chosen` if no choice is better or the search would take too long. `parent` and `capacity` have an entry for
    each narrow domain.
    """
    narrow = np.flatnonzero(capacity)
    narrow = narrow[np.argsort(-capacity[narrow], kind="stable")]
    parent, capacity = parent[narrow], capacity[narrow]
    to_beat = _fewest(capacity[np.isin(parent, chosen)], need)
    too_large = len(narrow) > _MOST_NARROW or len(narrow) * len(chosen) * to_beat > _MOST_CELLS
    if too_large or to_beat <= _fewest(capacity, need):
        return chosen

    sums = {wide: capacity[parent == wide].cumsum()[: to_beat - 1] for wide in np.unique(parent).tolist()}
    tables = [np.zeros((len(chosen) + 1, to_beat))]
    for running_sums in sums.values():
        before, after = tables[-1], tables[-1].copy()
        for count, amount in enumerate(running_sums, 1):
            np.maximum(after[1:, count:], before[:-1, :-count] + amount, out=after[1:, count:])
        tables.append(after)
    if tables[-1][-1, -1] < need:
        return chosen

    better, wides, narrows = [], len(chosen), int((tables[-1][-1] >= need).argmax())
    for number, (wide, running_sums) in reversed(list(enumerate(sums.items()))):
        before, most = tables[number], tables[number + 1][wides, narrows]
        if most > before[wides, narrows]:
            narrows -= next(
                n for n, amount in enumerate(running_sums, 1) if before[wides - 1, narrows - n] + amount == most
            )
            wides -= 1
            better.append(wide)
    return np.array(better, np.int64)


def _fewest(largest_first: Floats, need: int) -> int:
    return int(np.searchsorted(largest_first.cumsum(), need)) + 1
