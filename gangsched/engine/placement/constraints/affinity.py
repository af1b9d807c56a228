"""Required pod affinity. As in kube-scheduler, a pod counts only if all of the newcomer's terms select it."""

from collections.abc import Container, Iterator

from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import Constraint, DomainCounts, Peers, all_of
from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.shapes import PodTerm

_Terms = tuple[PodTerm, ...]


class Affinity(Constraint):
    name = "pod affinity"
    on_empty_cluster = False

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        self._wanted = {pod_set.shape.affinity for pod_set in demand.pod_sets} - {()}
        each_term = state.pod_index.selecting({term for terms in self._wanted for term in terms}, demand.distinct_pods)
        met = {some: frozenset(filter(some.issuperset, self._wanted)) for some in set(each_term.values())}
        self._selecting = {uid: met[some] for uid, some in each_term.items()}
        self._met_by_members = frozenset().union(*met.values())

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(pod_set.shape.affinity for pod_set in demand.pod_sets)

    def classify(self, pod: Pod) -> frozenset[_Terms]:
        return self._selecting[pod.uid]

    def reset(self, gone: Container[str]) -> None:
        self._counts: dict[_Terms, list[DomainCounts]] = {}
        for terms, peers in self._peers.items():
            rows = peers.rows(gone)
            self._counts[terms] = [DomainCounts(self.nodes, term.topology_key, rows) for term in terms]

    def is_affected_by(self, placed: Pod) -> bool:
        return any(self.state.pod_index.selects(terms[0], placed) for terms in self._wanted)

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for terms in self._selecting[pod.uid]:
            for count in self._counts[terms]:
                count.add(row, sign)

    def allowed(self, pod: Pod) -> Mask | None:
        if self._is_first(pod):
            return self._labelled(pod)
        return all_of(~count.vacant() for count in self._counts.get(pod.shape.affinity, ()))

    def possible(self, pod: Pod) -> Mask | None:
        return self._labelled(pod) if pod.shape.affinity in self._met_by_members else self.allowed(pod)

    def settles(self, pod: Pod) -> tuple[str, ...]:
        return tuple(term.topology_key for term in pod.shape.affinity) if self._is_first(pod) else ()

    def common_keys(self) -> tuple[str, ...]:
        pods = [pod_set.pods[0] for pod_set in self.demand.pod_sets]
        if len(self._wanted) == 1 and all(map(self._is_first, pods)):
            return self.settles(pods[0])
        return ()

    def keys_to_try(self) -> tuple[str, ...]:
        return tuple(sorted({term.topology_key for terms in self._met_by_members for term in terms}))

    @cached_property
    def _peers(self) -> dict[_Terms, Peers]:
        return {terms: Peers(self.nodes, self._selected_by_all(terms)) for terms in self._wanted}

    def _is_first(self, pod: Pod) -> bool:
        """A pod that selects itself may start a new group, if none exists anywhere."""
        terms = pod.shape.affinity
        return terms in self._selecting[pod.uid] and not any(count.counts.any() for count in self._counts[terms])

    def _labelled(self, pod: Pod) -> Mask | None:
        return all_of(count.codes >= 0 for count in self._counts[pod.shape.affinity])

    def _selected_by_all(self, terms: _Terms) -> Iterator[AssignedPod]:
        pod_index = self.state.pod_index
        return (
            each for each in pod_index.selected_by(terms[0]) if all(pod_index.selects(t, each.pod) for t in terms[1:])
        )
