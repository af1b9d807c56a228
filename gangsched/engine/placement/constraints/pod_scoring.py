"""Preferences between pods: preferred affinity and anti-affinity, and spread with ScheduleAnyway."""

from collections.abc import Container

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import Constraint, DomainCounts, Peers
from gangsched.engine.placement.scoring import PER_WEIGHT
from gangsched.engine.state.arrays import Floats
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.shapes import PodTerm, Shape

_SPREAD_WEIGHT = 50


def _weighted_terms(shape: Shape) -> list[tuple[int, PodTerm]]:
    return [*shape.preferred_pods, *((-_SPREAD_WEIGHT, each.term) for each in shape.spread if not each.hard)]


class PodScoring(Constraint):
    on_empty_cluster = False
    only_narrows = True

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        self._terms = {term for pod_set in demand.pod_sets for _, term in _weighted_terms(pod_set.shape)}
        self._selecting = state.pod_index.selecting(self._terms, demand.distinct_pods)

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(_weighted_terms(pod_set.shape) for pod_set in demand.pod_sets)

    def classify(self, pod: Pod) -> frozenset[PodTerm]:
        return self._selecting[pod.uid]

    def reset(self, gone: Container[str]) -> None:
        self._counts = {t: DomainCounts(self.nodes, t.topology_key, each.rows(gone)) for t, each in self._peers.items()}

    def is_affected_by(self, placed: Pod) -> bool:
        return False

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for term in self._selecting[pod.uid]:
            self._counts[term].add(row, sign)

    def serial(self, pod: Pod) -> bool:
        return any(term in self._selecting[pod.uid] for _, term in _weighted_terms(pod.shape))

    def cost(self, pod: Pod) -> Floats:
        cost = np.zeros(len(self.nodes.rows))
        for weight, term in _weighted_terms(pod.shape):
            cost -= PER_WEIGHT * weight * self._counts[term].by_node()
        for spread in pod.shape.spread:
            if not spread.hard:  # A node outside every domain must not look like an empty domain.
                count = self._counts[spread.term]
                cost += PER_WEIGHT * _SPREAD_WEIGHT * (count.counts.max() + 1) * (count.codes < 0)
        return cost

    @cached_property
    def _peers(self) -> dict[PodTerm, Peers]:
        return {term: Peers(self.nodes, self.state.pod_index.selected_by(term)) for term in self._terms}
