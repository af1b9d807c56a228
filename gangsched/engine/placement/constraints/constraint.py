"""The interface between the search and a constraint, and the pod counts that several constraints use."""

from collections.abc import Container, Hashable, Iterable

import numpy as np

from gangsched.engine.state.arrays import Floats, Ints, Mask
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.nodes import Nodes
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.quantities import Tally


class Constraint:
    """One constraint, for the pods of one demand. It counts on copies, so a search leaves no trace.

    The placer creates it if it `applies`, and calls `reset` before each search. The search then asks where a pod is
    `allowed`, and reports each pod that it places or takes back with `add`.
    """

    name = ""
    """The words that follow "limited by" in a message."""
    on_empty_cluster = True
    """Whether to check it on an empty cluster. False if meeting it may need the help of running pods."""
    only_narrows = False
    """True if no planned member opens a node to another, and the order in which they are planned does not matter."""
    follows_from_shapes = False
    """True if it gives the same answers for any pods of the same shapes, whatever their labels and volumes."""
    falls_back = False
    """Set during the second search that `can_fall_back` asks for."""

    def __init__(self, state: State, demand: Demand) -> None:
        self.state, self.demand, self.nodes = state, demand, state.ledger.nodes

    @classmethod
    def applies(cls, state: State, demand: Demand) -> bool:
        raise NotImplementedError

    def classify(self, pod: Pod) -> Hashable:
        """Pods of one shape are interchangeable for this constraint if they get the same value."""
        return None

    def reset(self, gone: Container[str]) -> None:
        """Count the cluster anew, leaving out the assigned pods whose UIDs are in `gone`."""

    def limit(self, allowance: Tally) -> None:
        """Take note of what quota leaves. Only a constraint that adds to what a pod is charged needs to."""

    def can_fall_back(self) -> bool:
        """After a failed search: whether one more could succeed, in which early members do without what they prefer."""
        return False

    def survives(self, back: Iterable[Pod], placement: Placement, gone: Container[str]) -> bool:
        """Whether the placement certainly stays valid now that these pods are no longer `gone`."""
        return not any(map(self.is_affected_by, back))

    def is_affected_by(self, placed: Pod) -> bool:
        """False if putting this pod back cannot make a placement invalid, which saves a search for each victim."""
        return True

    def add(self, pod: Pod, row: int, sign: int) -> None:
        """Count a planned member if `sign` is 1, or take the last one back if it is -1."""

    def allowed(self, pod: Pod) -> Mask | None:
        """The nodes where the pod may go now, given the members planned so far. None means all nodes."""
        return None

    def possible(self, pod: Pod) -> Mask | None:
        """The nodes where the pod could go after some choice of other members. It is called before any is planned."""
        return self.allowed(pod)

    def cap(self, pod: Pod) -> Ints | int | None:
        """The most pods like this one that each node can still take, or None for no limit."""
        return None

    def serial(self, pod: Pod) -> bool:
        """Whether such pods must be placed one at a time, since each affects the next in a way that `cap` omits."""
        return False

    def settles(self, pod: Pod) -> tuple[str, ...]:
        """The node labels whose values this pod, if placed now, would decide for the other pods like it."""
        return ()

    def ceiling(self, pod: Pod, slots: Ints) -> int | None:
        """An upper bound on how many such pods can be placed in these slots, if the demand has no other pod set."""
        return None

    def cost(self, pod: Pod) -> Floats | None:
        """An extra cost of each node for this pod, on the scale of `scoring.py`."""
        return None

    def common_keys(self) -> tuple[str, ...]:
        """The node labels that must have the same value on the nodes of all members."""
        return ()

    def keys_to_try(self) -> tuple[str, ...]:
        """The node labels whose domains are worth trying one by one, since the first member's domain limits others."""
        return ()

    def nominees(self, gone: Container[str]) -> list[AssignedPod]:
        """Pods that another scheduler or a reservation has promised a node, and that we may not displace."""
        pods = self.state.ledger.nominees.values()
        kept = (pod for pod in pods if pod.traits.priority >= self.demand.priority and pod.uid not in gone)
        promised = [*((pod, pod.nominated or "") for pod in kept), *self.demand.reserved_members]
        return [AssignedPod(pod, node, 0) for pod, node in promised if pod.uid not in gone]


class Peers:
    """The nodes of some assigned pods, looked up once for the many searches that one decision may run."""

    def __init__(self, nodes: Nodes, assigned_pods: Iterable[AssignedPod]) -> None:
        placed = [each for each in assigned_pods if each.node in nodes.index]
        self._uids = [each.pod.uid for each in placed]
        self._rows = np.array([nodes.index[each.node] for each in placed], np.int64)

    def rows(self, gone: Container[str]) -> Ints:
        """The node row of each pod that is not in `gone`."""
        return self._rows[[uid not in gone for uid in self._uids]] if gone else self._rows


class DomainCounts:
    """The number of pods in each domain of one node label."""

    def __init__(self, nodes: Nodes, key: str, rows: Ints) -> None:
        self.codes, values = nodes.column(key)
        codes = self.codes[rows]
        # The last entry stays 0. Nodes that lack the label have the code -1, and so read it.
        self.counts = np.bincount(codes[codes >= 0], minlength=len(values) + 1)
        self._nominated: Ints | None = None

    def add_nominated(self, row: int | None) -> None:
        """Count a nominated pod. As in kube-scheduler, it is seen only from its own node."""
        if row is not None and self.codes[row] >= 0:
            if self._nominated is None:
                self._nominated = np.zeros(len(self.codes), np.int64)
            self._nominated[row] += 1

    def add(self, row: int, sign: int) -> None:
        if (code := self.codes[row]) >= 0:
            self.counts[code] += sign

    @property
    def has_nominated(self) -> bool:
        return self._nominated is not None

    def by_node(self) -> Ints:
        return self.counts[self.codes] if self._nominated is None else self.counts[self.codes] + self._nominated

    def vacant(self) -> Mask:
        """The nodes that have no counted pod in their domain, and no nominated pod of their own."""
        vacant: Mask = (self.counts == 0).take(self.codes)
        return vacant if self._nominated is None else vacant & (self._nominated == 0)


def all_of(masks: Iterable[Mask | None]) -> Mask | None:
    """Intersect the masks. None stands for all nodes, in the arguments and in the result."""
    result = None
    for mask in masks:
        if mask is not None:
            result = mask if result is None else result & mask
    return result
