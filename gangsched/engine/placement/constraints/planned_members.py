"""The domains that a gang's planned members close to each other by anti-affinity.

A gang may have a term for each of its parts, and each term may select all the other parts. Counting by term would then
cost a pass over the nodes for each term and member. Here a member costs one pass for each topology key.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.nodes import Nodes
from gangsched.model.shapes import PodTerm


class Stance(NamedTuple):
    """Which of the gang's terms a member carries, and which select it."""

    carries: frozenset[PodTerm]
    selected_by: frozenset[PodTerm]


class PlannedMembers:
    """A stack of at most `most` members. `stance` is always an index into `stances`."""

    def __init__(self, nodes: Nodes, stances: list[Stance], most: int) -> None:
        self._nodes, self._stances = nodes, stances
        self._carrying = _by_term(each.carries for each in stances)
        self._selected = _by_term(each.selected_by for each in stances)
        self._foes: dict[int, dict[str, Mask]] = {}
        self._stance_of, self._row_of = np.zeros((2, most), np.int64)
        self.count = 0

    def push(self, stance: int, row: int) -> None:
        self._stance_of[self.count], self._row_of[self.count] = stance, row
        self.count += 1

    def open_to(self, stance: int) -> Iterator[Mask]:
        """Yield, for each topology key that matters, the nodes that the planned members leave open."""
        for key, foes in self._foes_of(stance).items() if self.count else ():
            codes, values = self._nodes.column(key)
            is_open = np.ones(len(values) + 1, np.bool_)
            is_open[codes[self._row_of[: self.count][foes[self._stance_of[: self.count]]]]] = False
            is_open[-1] = True  # Nodes that lack the label have the code -1.
            yield is_open.take(codes)

    def _foes_of(self, stance: int) -> dict[str, Mask]:
        """For each topology key, the stances with which this one may not share a domain."""
        if stance not in self._foes:
            foes = self._foes[stance] = {}
            for terms, others in zip(self._stances[stance], (self._selected, self._carrying), strict=True):
                for term in filter(others.__contains__, terms):
                    if term.topology_key not in foes:
                        foes[term.topology_key] = np.zeros(len(self._stances), np.bool_)
                    foes[term.topology_key][others[term]] = True
        return self._foes[stance]


def _by_term(terms_by_stance: Iterable[frozenset[PodTerm]]) -> dict[PodTerm, list[int]]:
    found: dict[PodTerm, list[int]] = {}
    for stance, terms in enumerate(terms_by_stance):
        for term in terms:
            found.setdefault(term, []).append(stance)
    return found
