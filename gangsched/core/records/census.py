"""Finds placed pods by their labels, ports and anti-affinity, without a scan of them all."""

from collections.abc import Iterable, Iterator, Mapping

from gangsched.core.records.indexes import discard
from gangsched.core.records.ledger import Ledger, Tenant
from gangsched.model.pods import Pod
from gangsched.model.selectors import matches
from gangsched.model.shapes import PodTerm

Tenants = dict[str, Tenant]
_Anchor = tuple[str, str] | None


class Census:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.namespaces: dict[str, Mapping[str, str]] = {}
        self.by_port: dict[int, Tenants] = {}
        self.carrying: dict[PodTerm, Tenants] = {}
        """By required anti-affinity term, which also bars newcomers that have no term of their own."""
        self._terms_by_anchor: dict[_Anchor, dict[PodTerm, None]] = {}
        self._by_label: dict[str, dict[str, Tenants]] = {}
        """Only for the label keys that selectors have asked about."""

    def selects(self, term: PodTerm, pod: Pod) -> bool:
        if pod.namespace not in term.namespaces and (
            term.namespace_selector is None
            or not matches(term.namespace_selector, self.namespaces.get(pod.namespace, {}))
        ):
            return False
        return matches(term.selector, pod.labels)

    def selected_by(self, term: PodTerm) -> Iterator[Tenant]:
        candidates: Iterable[Tenants] = [self._ledger.tenants]
        fewest = len(self._ledger.tenants)
        for requirement in term.selector:
            if requirement.operator in ("In", "Exists"):
                by_value = self._label_index(requirement.key)
                values = sorted(set(requirement.values)) if requirement.operator == "In" else by_value
                found = [by_value[value] for value in values if value in by_value]
                if (count := sum(map(len, found))) < fewest:
                    candidates, fewest = found, count
        return (tenant for some in candidates for tenant in some.values() if self.selects(term, tenant.pod))

    def barring(self, pod: Pod) -> tuple[PodTerm, ...]:
        """The anti-affinity terms of placed pods that select this one."""
        if not self.carrying:
            return ()
        anchors: list[_Anchor] = [None, *pod.labels.items()]
        found = (term for anchor in anchors for term in self._terms_by_anchor.get(anchor, ()))
        return tuple(term for term in found if self.selects(term, pod))

    def add(self, tenant: Tenant) -> None:
        pod = tenant.pod
        for port in pod.shape.ports:
            self.by_port.setdefault(port.number, {})[pod.uid] = tenant
        for term in pod.shape.anti_affinity:
            self.carrying.setdefault(term, {})[pod.uid] = tenant
            for anchor in _anchors(term):
                self._terms_by_anchor.setdefault(anchor, {})[term] = None
        for key, by_value in self._by_label.items():
            if key in pod.labels:
                by_value.setdefault(pod.labels[key], {})[pod.uid] = tenant

    def remove(self, tenant: Tenant) -> None:
        pod = tenant.pod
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

    def _label_index(self, key: str) -> dict[str, Tenants]:
        if key not in self._by_label:
            by_value: dict[str, Tenants] = {}
            for uid, tenant in self._ledger.tenants.items():
                if (value := tenant.pod.labels.get(key)) in by_value:
                    by_value[value][uid] = tenant
                elif value is not None:
                    by_value[value] = {uid: tenant}
            if not by_value and len(self._by_label) > 64:
                return by_value  # Keys that no pod has must not pile up.
            self._by_label[key] = by_value
        return self._by_label[key]


def _anchors(term: PodTerm) -> list[_Anchor]:
    """Labels of which a pod must have one for the term to select it."""
    for requirement in term.selector:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in requirement.values]
    return [None]
