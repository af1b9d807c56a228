"""Topology spread constraints with DoNotSchedule."""

from collections.abc import Container, Hashable, Iterator

import numpy as np
from propcache.api import cached_property

from gangsched.engine.placement.constraints.constraint import Constraint, DomainCounts, Peers, all_of
from gangsched.engine.placement.eligibility import selected, tolerated_but_for_cordons
from gangsched.engine.state.arrays import LARGEST, Ints, Mask, per_domain
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.shapes import PodTerm, Shape, Spread


class _Skew:
    """The pod counts of one spread constraint. Shapes with the same spread constraints and node filter share them."""

    def __init__(self, state: State, shape: Shape, spread: Spread, peers: Ints, nominees: list[AssignedPod]) -> None:
        nodes = state.ledger.nodes
        self.spread = spread
        self.labelled = nodes.present()
        for other in shape.spread:
            if other.hard:
                self.labelled = self.labelled & (nodes.column(other.term.topology_key).codes >= 0)
        self.counted = self.labelled
        if spread.honor_affinity:
            self.counted = self.counted & selected(nodes, shape.nodes)
        if spread.honor_taints:
            self.counted = self.counted & tolerated_but_for_cordons(nodes, shape.nodes)
        self.count = DomainCounts(nodes, spread.term.topology_key, peers[self.counted[peers]])
        self.domains = np.flatnonzero(np.bincount(self.count.codes[self.counted]))
        for each in nominees:
            row = nodes.index.get(each.node)
            if row is not None and self.counted[row] and state.pod_index.selects(spread.term, each.pod):
                self.count.add_nominated(row)

    def within(self, itself: bool) -> Mask:
        """The nodes that may take one more pod. `itself` says whether the constraint selects that pod."""
        # An empty selector counts no bound pod, yet kube-scheduler has it select the newcomer and nominated pods.
        count, leeway = self.count, self.spread.max_skew - (itself or not self.spread.term.selector)
        floor = self.floor(count.counts)
        if not count.has_nominated:
            return self.labelled & (count.counts <= floor + leeway).take(count.codes)
        # Nominated pods raise the floor if they are in the one domain that is lowest.
        raised = count.counts.copy()
        lowest = self.domains[raised[self.domains].argmin()]
        raised[lowest] = LARGEST - leeway
        return self.labelled & (count.by_node() <= np.where(count.codes == lowest, self.floor(raised), floor) + leeway)

    def floor(self, counts: Ints) -> int:
        """The count that skew is measured from: the lowest domain's, or 0 if there are fewer than `minDomains`."""
        return int(counts[self.domains].min()) if len(self.domains) >= max(1, self.spread.min_domains) else 0


class TopologySpread(Constraint):
    name = "topology spread"
    on_empty_cluster = False

    def __init__(self, state: State, demand: Demand) -> None:
        super().__init__(state, demand)
        self._terms = {each.term for pod_set in demand.pod_sets for each in pod_set.shape.spread if each.hard}
        # An empty selector counts no pod at all.
        self._selecting = state.pod_index.selecting(
            [term for term in self._terms if term.selector], demand.distinct_pods
        )

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        return any(spread.hard for pod_set in demand.pod_sets for spread in pod_set.shape.spread)

    def classify(self, pod: Pod) -> frozenset[PodTerm]:
        return self._selecting[pod.uid]

    def reset(self, gone: Container[str]) -> None:
        nominees = self.nominees(gone)
        rows = {term: peers.rows(gone) for term, peers in self._peers.items()}
        self._skews: dict[Shape, list[_Skew]] = {}
        self._by_term: dict[PodTerm, list[_Skew]] = {term: [] for term in self._terms}
        shared: dict[Hashable, _Skew] = {}
        for shape in {pod_set.shape for pod_set in self.demand.pod_sets}:
            self._skews[shape] = []
            for spread in (each for each in shape.spread if each.hard):
                if (key := (spread, shape.spread, shape.nodes)) not in shared:
                    shared[key] = _Skew(self.state, shape, spread, rows[spread.term], nominees)
                    self._by_term[spread.term].append(shared[key])
                self._skews[shape].append(shared[key])

    def is_affected_by(self, placed: Pod) -> bool:
        return any(self.state.pod_index.selects(term, placed) for term in self._terms)

    def add(self, pod: Pod, row: int, sign: int) -> None:
        for term in self._selecting[pod.uid]:
            for skew in self._by_term[term]:
                if skew.counted[row]:
                    skew.count.add(row, sign)

    def allowed(self, pod: Pod) -> Mask | None:
        return all_of(skew.within(skew.spread.term in self._selecting[pod.uid]) for skew in self._skews[pod.shape])

    def possible(self, pod: Pod) -> Mask | None:
        if len(self.demand.pods) == 1:
            return self.allowed(pod)
        return all_of(skew.labelled for skew in self._skews[pod.shape])

    def serial(self, pod: Pod) -> bool:
        return any(skew.spread.term in self._selecting[pod.uid] for skew in self._skews[pod.shape])

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        bounds = []
        for skew in self._skews[pod.shape]:
            if skew.spread.term in self._selecting[pod.uid]:
                counts = skew.count.counts[:-1]
                room = per_domain(skew.count.codes, slots, len(counts)).astype(np.int64)
                highest = skew.floor(counts + room) + skew.spread.max_skew
                bounds.append(int(np.clip(highest - counts, 0, room).sum()))
        return min(bounds, default=None)

    @cached_property
    def _peers(self) -> dict[PodTerm, Peers]:
        return {term: Peers(self.nodes, self._counted_by(term)) for term in self._terms}

    def _counted_by(self, term: PodTerm) -> Iterator[AssignedPod]:
        return (
            each for each in (self.state.pod_index.selected_by(term) if term.selector else ()) if not each.pod.deleted
        )
