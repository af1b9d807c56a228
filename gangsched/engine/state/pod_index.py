"""Finds assigned pods by their labels, host ports and anti-affinity, without scanning them all."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.ledger import Ledger
from gangsched.model.pods import Pod
from gangsched.model.selectors import matches
from gangsched.model.shapes import PodTerm

PodsByUid = dict[str, AssignedPod]
_Anchor = tuple[str, ...]
"""What a pod must have for a term to select it: a label's key and value, only the key, or nothing."""
_TermIndex = dict[_Anchor, dict[PodTerm, None]]


class PodIndex:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.namespaces: dict[str, Mapping[str, str]] = {}
        self.by_port: dict[int, PodsByUid] = {}
        self.carrying: dict[PodTerm, PodsByUid] = {}
        """The pods that have each required anti-affinity term. A term also bars new pods that have none themselves."""
        self._terms_by_anchor: _TermIndex = {}
        self._by_label: dict[str, dict[str, PodsByUid]] = {}
        """Pods by label key, then by value. A key is indexed only once a selector has asked about it."""

    def selects(self, term: PodTerm, pod: Pod) -> bool:
        if pod.namespace not in term.namespaces and (
            term.namespace_selector is None
            or not matches(term.namespace_selector, self.namespaces.get(pod.namespace, {}))
        ):
            return False
        return matches(term.selector, pod.labels)

    def selected_by(self, term: PodTerm) -> Iterator[AssignedPod]:
        candidates: Iterable[PodsByUid] = [self._ledger.assigned]
        fewest = len(self._ledger.assigned)
        for requirement in term.selector:
            if requirement.operator in ("In", "Exists"):
                by_value = self._label_index(requirement.key)
                values = sorted(set(requirement.values)) if requirement.operator == "In" else by_value
                found = [by_value[value] for value in values if value in by_value]
                if (count := sum(map(len, found))) < fewest:
                    candidates, fewest = found, count
        return (assigned for some in candidates for assigned in some.values() if self.selects(term, assigned.pod))

    def selecting(self, terms: Collection[PodTerm], pods: Iterable[Pod]) -> dict[str, frozenset[PodTerm]]:
        """The terms that select each pod, by UID. Pods that no term can distinguish are tested only once."""
        index: _TermIndex = {}
        for term in terms:
            _file(index, term)
        keys = {requirement.key for term in terms for requirement in term.selector}
        known: dict[tuple[str, frozenset[tuple[str, str]]], frozenset[PodTerm]] = {}
        selecting = {}
        for pod in pods:
            labels = frozenset([label for label in pod.labels.items() if label[0] in keys])
            if (pod.namespace, labels) not in known:
                likely = _anchored(index, labels)
                known[pod.namespace, labels] = frozenset(term for term in likely if self.selects(term, pod))
            selecting[pod.uid] = known[pod.namespace, labels]
        return selecting

    def may_bar(self, pods: Iterable[Pod]) -> set[PodTerm]:
        """A superset of the assigned pods' anti-affinity terms that select any of these pods."""
        if not self.carrying:
            return set()
        return _anchored(self._terms_by_anchor, {label for pod in pods for label in pod.labels.items()})

    def add(self, assigned: AssignedPod) -> None:
        pod = assigned.pod
        for port in pod.shape.ports:
            self.by_port.setdefault(port.number, {})[pod.uid] = assigned
        for term in pod.shape.anti_affinity:
            self.carrying.setdefault(term, {})[pod.uid] = assigned
            _file(self._terms_by_anchor, term)
        for key, by_value in self._by_label.items():
            if key in pod.labels:
                by_value.setdefault(pod.labels[key], {})[pod.uid] = assigned

    def remove(self, assigned: AssignedPod) -> None:
        pod = assigned.pod
        for port in pod.shape.ports:
            discard(self.by_port, port.number, pod.uid)
        for term in pod.shape.anti_affinity:
            discard(self.carrying, term, pod.uid)
            if term not in self.carrying:
                for anchor in _anchors(term):
                    discard(self._terms_by_anchor, anchor, term)
        for key in pod.labels.keys() & self._by_label.keys() if self._by_label else ():
            discard(self._by_label[key], pod.labels[key], pod.uid)
            if not self._by_label[key]:
                del self._by_label[key]

    def _label_index(self, key: str) -> dict[str, PodsByUid]:
        if key not in self._by_label:
            by_value: dict[str, PodsByUid] = {}
            for uid, assigned in self._ledger.assigned.items():
                if (value := assigned.pod.labels.get(key)) in by_value:
                    by_value[value][uid] = assigned
                elif value is not None:
                    by_value[value] = {uid: assigned}
            if not by_value and len(self._by_label) > 64:
                return by_value  # Keys that no pod has must not pile up.
            self._by_label[key] = by_value
        return self._by_label[key]


def _anchors(term: PodTerm) -> list[_Anchor]:
    """The term can select a pod only if the pod has one of these labels."""
    for requirement in term.selector:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in requirement.values]
    return [next(((each.key,) for each in term.selector if each.operator == "Exists"), ())]


def _file(index: _TermIndex, term: PodTerm) -> None:
    for anchor in _anchors(term):
        index.setdefault(anchor, {})[term] = None


def _anchored(index: _TermIndex, labels: Collection[tuple[str, str]]) -> set[PodTerm]:
    anchors: set[_Anchor] = {(), *labels, *((key,) for key, _ in labels)}
    return {term for anchor in anchors for term in index.get(anchor, ())}
