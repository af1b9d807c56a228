"""Required pod affinity. As in kube-scheduler, a pod counts only if all of the newcomer's terms select it."""

from collections.abc import Container

from gangsched.core.placing.constraints.rule import Headcount, Rule, all_of
from gangsched.core.records.arrays import Mask
from gangsched.core.records.demand import Demand
from gangsched.core.records.state import State
from gangsched.model.pods import Pod
from gangsched.model.shapes import PodTerm

_Terms = tuple[PodTerm, ...]


class Affinity(Rule):
    name = "pod affinity"
    on_empty_cluster = False

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        self._wanted = {kind.shape.affinity for kind in demand.kinds} - {()}
        self._selecting = {
            pod.uid: frozenset(terms for terms in self._wanted if self._all_select(terms, pod)) for pod in demand.pods
        }
        self._met_by_members = frozenset().union(*set(self._selecting.values()))

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(kind.shape.affinity for kind in demand.kinds)

    def classify(self, pod: Pod) -> frozenset[_Terms]:
        return self._selecting[pod.uid]

    def reset(self, gone: Container[str]) -> None:
        self._counts: dict[_Terms, list[Headcount]] = {}
        for terms in self._wanted:
            peers = [each for each in self.state.census.selected_by(terms[0]) if self._all_select(terms[1:], each.pod)]
            self._counts[terms] = [Headcount(self.state, term.topology_key, peers, gone) for term in terms]

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for terms in self._selecting[pod.uid]:
            for count in self._counts[terms]:
                count.add(row, sign)

    def allowed(self, pod: Pod) -> Mask | None:
        if self._is_first(pod):
            return self._labelled(pod)
        return all_of(count.by_node() > 0 for count in self._counts.get(pod.shape.affinity, ()))

    def possible(self, pod: Pod) -> Mask | None:
        return self._labelled(pod) if pod.shape.affinity in self._met_by_members else self.allowed(pod)

    def serial(self, pod: Pod) -> bool:
        return pod.shape.affinity in self._selecting[pod.uid]

    def together(self) -> tuple[str, ...]:
        pods = [kind.pods[0] for kind in self.demand.kinds]
        if len(self._wanted) == 1 and all(map(self._is_first, pods)):
            return tuple(term.topology_key for term in pods[0].shape.affinity)
        return ()

    def hints(self) -> tuple[str, ...]:
        return tuple(sorted({term.topology_key for terms in self._met_by_members for term in terms}))

    def _is_first(self, pod: Pod) -> bool:
        """A pod that selects itself may start a new group, if none exists anywhere."""
        terms = pod.shape.affinity
        return terms in self._selecting[pod.uid] and not any(count.counts.any() for count in self._counts[terms])

    def _labelled(self, pod: Pod) -> Mask | None:
        return all_of(count.codes >= 0 for count in self._counts[pod.shape.affinity])

    def _all_select(self, terms: _Terms, pod: Pod) -> bool:
        return all(self.state.census.selects(term, pod) for term in terms)
