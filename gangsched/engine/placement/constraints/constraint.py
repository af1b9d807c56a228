"""What the search asks of a constraint."""

from collections.abc import Container, Hashable, Iterable

import numpy as np

from gangsched.engine.state.arrays import Floats, Ints, Mask
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod


class Constraint:
    """One constraint, for the pods of one demand. It counts on copies, so a search leaves no trace."""

    name = ""
    """Ends "... limited by"."""
    on_empty_cluster = True
    """False if it can only be met with the help of pods that run."""

    def __init__(self, state: State, demand: Demand) -> None:
        self.state, self.demand, self.nodes = state, demand, state.ledger.nodes

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        raise NotImplementedError

    def classify(self, pod: Pod) -> Hashable:
        """Pods of one shape are interchangeable for this rule if they get the same value."""
        return None

    def reset(self, gone: Container[str]) -> None:
        """Count the cluster anew, without the tenants that have these UIDs."""

    def minds(self, placed: Pod) -> bool:
        """False if no placement becomes invalid by this pod's staying. That spares a search for each victim."""
        return True

    def add(self, pod: Pod, row: int, sign: int) -> None:
        """Count a planned member, or with -1 take the last one back."""

    def allowed(self, pod: Pod) -> Mask | None:
        """Where the pod may go now, given the members planned so far. None is anywhere."""
        return None

    def possible(self, pod: Pod) -> Mask | None:
        """Where it may go after some choice of other members. Asked before any is planned."""
        return self.allowed(pod)

    def cap(self, pod: Pod) -> Ints | int | None:
        """How many more like it one node takes at most."""
        return None

    def serial(self, pod: Pod) -> bool:
        """Whether placing one changes where the next like it may or should go, in a way that `cap` does not say."""
        return False

    def settles(self, pod: Pod) -> tuple[str, ...]:
        """Node labels whose values it would settle, if placed now, for the others like it."""
        return ()

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        """At most how many like it can be placed in these slots, if the demand has no other kind."""
        return None

    def cost(self, pod: Pod) -> Floats | None:
        return None

    def together(self) -> tuple[str, ...]:
        """Node labels on which all members must agree."""
        return ()

    def hints(self) -> tuple[str, ...]:
        """Node labels whose domains are worth trying one by one, since the first member's decides for others."""
        return ()

    def nominees(self, gone: Container[str]) -> list[AssignedPod]:
        """Pods that another scheduler or a reservation has promised a node, and that we may not displace."""
        pods = self.state.ledger.nominees.values()
        kept = (pod for pod in pods if pod.traits.priority >= self.demand.priority and pod.uid not in gone)
        promised = [*((pod, pod.nominated or "") for pod in kept), *self.demand.reserved_members]
        return [AssignedPod(pod, node, 0) for pod, node in promised if pod.uid not in gone]


class Peers:
    """Placed pods. One decision may search many times, each with other tenants gone, and finds them only once."""

    def __init__(self, nodes: Nodes, assigned_pods: Iterable[AssignedPod]) -> None:
        placed = [each for each in assigned_pods if each.node in nodes.index]
        self._uids = [each.pod.uid for each in placed]
        self._rows = np.array([nodes.index[each.node] for each in placed], np.int64)

    def rows(self, gone: Container[str]) -> Ints:
        """One for each pod that stays."""
        return self._rows[[uid not in gone for uid in self._uids]] if gone else self._rows


class Headcount:
    """Pods per domain of one node label."""

    def __init__(self, nodes: Nodes, key: str, rows: Ints) -> None:
        self.codes, values = nodes.column(key)
        codes = self.codes[rows]
        # The last entry stays 0. Nodes that lack the label have the code -1, and so read it.
        self.counts = np.bincount(codes[codes >= 0], minlength=len(values) + 1)
        self._promised: Ints | None = None

    def promise(self, row: int | None) -> None:
        """Count a nominated pod. As in kube-scheduler, it is seen only from its own node."""
        if row is not None and self.codes[row] >= 0:
            if self._promised is None:
                self._promised = np.zeros(len(self.codes), np.int64)
            self._promised[row] += 1

    def add(self, row: int, sign: int) -> None:
        if (code := self.codes[row]) >= 0:
            self.counts[code] += sign

    @property
    def has_promises(self) -> bool:
        return self._promised is not None

    def by_node(self) -> Ints:
        return self.counts[self.codes] if self._promised is None else self.counts[self.codes] + self._promised

    def vacant(self) -> Mask:
        """The nodes from which no pod is seen."""
        vacant: Mask = (self.counts == 0).take(self.codes)
        return vacant if self._promised is None else vacant & (self._promised == 0)


def all_of(masks: Iterable[Mask | None]) -> Mask | None:
    result = None
    for mask in masks:
        if mask is not None:
            result = mask if result is None else result & mask
    return result
