"""Required pod anti-affinity. It is symmetric: a placed pod's terms also bar a newcomer that has none."""

from collections.abc import Container, Iterator, Set

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import Constraint, DomainCounts, Peers, all_of
from gangsched.engine.placement.constraints.planned_members import PlannedMembers, Stance
from gangsched.engine.state.arrays import Ints, Mask
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.shapes import PodTerm


class AntiAffinity(Constraint):
    name = "pod anti-affinity"
    only_narrows = True

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        pod_index = state.pod_index
        self._own = {term for pod_set in demand.pod_sets for term in pod_set.shape.anti_affinity}
        unplaced = self._own | {term for each in self.nominees(()) for term in each.pod.shape.anti_affinity}
        self._selecting = pod_index.selecting(unplaced | pod_index.may_bar(demand.distinct_pods), demand.distinct_pods)
        self._caps: dict[tuple[str, ...], Ints] = {}
        stances: dict[Stance, int] = {}
        own = {terms: terms & self._own for terms in set(self._selecting.values())}
        self._stance_of = {
            pod.uid: stances.setdefault(
                Stance(frozenset(pod.shape.anti_affinity), own[self._selecting[pod.uid]]), len(stances)
            )
            for pod in demand.distinct_pods
        }
        self._planned = PlannedMembers(self.nodes, list(stances), len(demand.pods))

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        if (
            any(pod_set.shape.anti_affinity for pod_set in demand.pod_sets)
            or any(pod.shape.anti_affinity for pod, _ in demand.reserved_members)
            or any(pod.shape.anti_affinity for pod in state.ledger.nominees.values())
        ):
            return True
        terms = state.pod_index.may_bar(demand.distinct_pods)
        return bool(terms) and any(state.pod_index.selecting(terms, demand.distinct_pods).values())

    def classify(self, pod: Pod) -> frozenset[PodTerm]:
        return self._selecting[pod.uid]

    def reset(self, gone: Container[str]) -> None:
        nominees = self.nominees(gone)
        selected = {t: DomainCounts(self.nodes, t.topology_key, each.rows(gone)) for t, each in self._peers.items()}
        for nominee in nominees:
            for term, count in selected.items():
                if self.state.pod_index.selects(term, nominee.pod):
                    count.add_nominated(self.nodes.index.get(nominee.node))
        self._left_by_carriers = {
            terms: all_of(self._clear_of(terms, gone, nominees)) for terms in set(self._selecting.values())
        }
        self._left_by_selected = {term: count.vacant() for term, count in selected.items()}
        self._planned.count = 0

    def is_affected_by(self, placed: Pod) -> bool:
        bars = any(not terms.isdisjoint(placed.shape.anti_affinity) for terms in self._left_by_carriers)
        return bars or any(self.state.pod_index.selects(term, placed) for term in self._own)

    def add(self, pod: Pod, row: int, sign: int) -> None:
        if sign > 0:
            self._planned.push(self._stance_of[pod.uid], row)
        else:
            self._planned.count -= 1

    def allowed(self, pod: Pod) -> Mask | None:
        selected = (self._left_by_selected[term] for term in pod.shape.anti_affinity)
        planned = self._planned.open_to(self._stance_of[pod.uid])
        return all_of([self._left_by_carriers[self._selecting[pod.uid]], *selected, *planned])

    def cap(self, pod: Pod) -> Ints | None:
        keys = self._keys_against_itself(pod)
        if keys and keys not in self._caps:
            labelled = np.any([self.nodes.column(key).codes >= 0 for key in keys], axis=0)
            self._caps[keys] = np.where(labelled, 1, len(self.demand.pods))
        return self._caps.get(keys)

    def serial(self, pod: Pod) -> bool:
        columns = map(self.nodes.column, self._keys_against_itself(pod))
        return any(np.count_nonzero(codes >= 0) > len(values) for codes, values in columns)

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        columns = (self.nodes.column(key).codes for key in self._keys_against_itself(pod))
        bounds = (len(np.unique(codes[(slots > 0) & (codes >= 0)])) + slots[codes < 0].sum() for codes in columns)
        return min(map(int, bounds), default=None)

    @cached_property
    def _peers(self) -> dict[PodTerm, Peers]:
        return {term: Peers(self.nodes, self.state.pod_index.selected_by(term)) for term in self._own}

    def _clear_of(self, terms: Set[PodTerm], gone: Container[str], nominees: list[AssignedPod]) -> Iterator[Mask]:
        """Yield, for each topology key, the nodes that the pods carrying these terms leave open.

        One count per key is enough. That matters because every running job may have a term of its own.
        """
        terms = terms if nominees else set(filter(self.state.pod_index.carrying.__contains__, terms))
        for key in {term.topology_key for term in terms}:
            yield self._count_carriers(key, {t for t in terms if t.topology_key == key}, gone, nominees).vacant()

    def _count_carriers(
        self, key: str, terms: set[PodTerm], gone: Container[str], nominees: list[AssignedPod]
    ) -> DomainCounts:
        carriers = (each for term in terms for each in self.state.pod_index.carrying.get(term, {}).values())
        count = DomainCounts(self.nodes, key, Peers(self.nodes, carriers).rows(gone))
        for nominee in nominees:
            if not terms.isdisjoint(nominee.pod.shape.anti_affinity):
                count.add_nominated(self.nodes.index.get(nominee.node))
        return count

    def _keys_against_itself(self, pod: Pod) -> tuple[str, ...]:
        """The topology keys of the pod's terms that select the pod itself, and so keep its replicas apart."""
        return tuple(term.topology_key for term in pod.shape.anti_affinity if term in self._selecting[pod.uid])
