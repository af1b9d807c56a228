"""Required pod anti-affinity. It is symmetric: a placed pod's terms also bar a newcomer that has none."""

from collections.abc import Container

import numpy as np

from gangsched.core.placing.constraints.rule import Headcount, Rule, all_of
from gangsched.core.records.arrays import Ints, Mask
from gangsched.core.records.demand import Demand
from gangsched.core.records.state import State
from gangsched.model.pods import Pod
from gangsched.model.shapes import PodTerm


class AntiAffinity(Rule):
    name = "pod anti-affinity"

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        census = state.census
        self._own = {term for kind in demand.kinds for term in kind.shape.anti_affinity}
        unplaced = self._own | {term for each in self.nominees(()) for term in each.pod.shape.anti_affinity}
        self._selecting = {
            pod.uid: frozenset([*census.barring(pod), *(term for term in unplaced if census.selects(term, pod))])
            for pod in demand.pods
        }

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return (
            any(kind.shape.anti_affinity for kind in demand.kinds)
            or any(pod.shape.anti_affinity for pod, _ in demand.promised)
            or any(pod.shape.anti_affinity for pod in state.ledger.nominees.values())
            or (bool(state.census.carrying) and any(map(state.census.barring, demand.pods)))
        )

    def classify(self, pod: Pod) -> frozenset[PodTerm]:
        return self._selecting[pod.uid]

    def reset(self, gone: Container[str]) -> None:
        state, census = self.state, self.state.census
        self._selected: dict[PodTerm, Headcount] = {}
        self._carriers: dict[PodTerm, Headcount] = {}
        for term in self._own:
            self._selected[term] = Headcount(state, term.topology_key, census.selected_by(term), gone)
        for term in self._own.union(*set(self._selecting.values())):
            self._carriers[term] = Headcount(state, term.topology_key, census.carrying.get(term, {}).values(), gone)
        for nominee in self.nominees(gone):
            for term, count in self._selected.items():
                if census.selects(term, nominee.pod):
                    count.promise(self.nodes.index.get(nominee.node))
            for term in self._carriers.keys() & nominee.pod.shape.anti_affinity:
                self._carriers[term].promise(self.nodes.index.get(nominee.node))

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for term in pod.shape.anti_affinity:
            self._carriers[term].add(row, sign)
        for term in self._selecting[pod.uid] & self._own:
            self._selected[term].add(row, sign)

    def allowed(self, pod: Pod) -> Mask | None:
        counts = [self._selected[term] for term in pod.shape.anti_affinity]
        counts += [self._carriers[term] for term in self._selecting[pod.uid]]
        return all_of(each.by_node() == 0 for each in counts)

    def cap(self, pod: Pod) -> Ints | None:
        if keys := self._keys_against_itself(pod):
            labelled = np.any([self.nodes.column(key).codes >= 0 for key in keys], axis=0)
            return np.where(labelled, 1, len(self.demand.pods))
        return None

    def serial(self, pod: Pod) -> bool:
        columns = map(self.nodes.column, self._keys_against_itself(pod))
        return any(np.count_nonzero(codes >= 0) > len(values) for codes, values in columns)

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        columns = (self.nodes.column(key).codes for key in self._keys_against_itself(pod))
        bounds = (len(np.unique(codes[(slots > 0) & (codes >= 0)])) + slots[codes < 0].sum() for codes in columns)
        return min(map(int, bounds), default=None)

    def _keys_against_itself(self, pod: Pod) -> list[str]:
        return [term.topology_key for term in pod.shape.anti_affinity if term in self._selecting[pod.uid]]
