"""Which devices a class or a request selects.

A selector is evaluated once for all devices that agree on what it reads, and its verdicts last until a slice changes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.devices.attributes import Attributes
from gangsched.engine.state.devices.table import DeviceTable
from gangsched.engine.state.work import PER_SECOND
from gangsched.model.cel import compile_selector
from gangsched.model.device_capacity import consumption
from gangsched.model.devices import DeviceClass, DeviceRequest, DeviceTaintRule
from gangsched.model.nodes import Taint
from gangsched.model.quantities import CLASS_RESOURCE

_UNKNOWN, _YES, _NO, _ERROR = range(4)
_HARD = ("NoSchedule", "NoExecute")
_MOST_WORK = 10 * PER_SECOND
"""For one selector over all devices."""


@dataclass(slots=True)
class _Verdicts:
    by_slot: NDArray[np.int8]
    is_too_costly: bool = False


class Selection(NamedTuple):
    """Masks over the slots."""

    selected: Mask
    failed: Mask
    """The devices on which a selector ends in an error."""


class Matching:
    def __init__(self, table: DeviceTable) -> None:
        self._table = table
        self.attributes = Attributes(table)
        self.classes: dict[str, DeviceClass] = {}
        self.rules: dict[str, DeviceTaintRule] = {}
        self._verdicts: LRUCache[str, _Verdicts] = LRUCache(1024)

    def forget(self, slots: list[int]) -> None:
        """These slots have new devices."""
        self.attributes.forget(slots)
        for each in self._verdicts.values():
            each.by_slot[[slot for slot in slots if slot < len(each.by_slot)]] = _UNKNOWN

    def selectors_of(self, request: DeviceRequest) -> tuple[str, ...]:
        return self.classes[request.device_class].selectors + request.selectors

    def resource_of(self, request: DeviceRequest) -> str:
        known = self.classes.get(request.device_class)
        return known.resource if known else CLASS_RESOURCE + request.device_class

    def select(self, selectors: tuple[str, ...]) -> Selection:
        """As in kube-scheduler, a selector is applied only to the devices that have passed those before it."""

        def build() -> Selection:
            selected = self._table.columns["is_present"].copy()
            failed = np.zeros(len(selected), np.bool_)
            for expression in selectors:
                verdicts = self._evaluate(expression, selected, None)[0]
                failed |= selected & (verdicts == _ERROR)
                selected &= verdicts == _YES
            return Selection(selected, failed)

        return self._table.derived(selectors, build)

    def evaluate_some(self, selectors: tuple[str, ...], budget: int) -> int:
        """Do up to so much of the work that `select` has left, and return how much was done."""
        among, spent = self._table.columns["is_present"], 0
        for expression in () if selectors in self._table.derived else selectors:
            verdicts, work = self._evaluate(expression, among, budget - spent)
            among, spent = among & (verdicts == _YES), spent + work
            if spent >= budget:
                break
        return spent

    def serving(self, request: DeviceRequest) -> Mask:
        """The devices that the request selects, and that have the capacities which it asks for."""

        def build() -> Mask:
            if request.device_class not in self.classes:
                return np.zeros(len(self._table.ids), np.bool_)
            selected, models = self.select(self.selectors_of(request)).selected, self._table.columns["model"]
            slots = np.flatnonzero(selected if request.capacity else selected & self._table.columns["is_shareable"])
            codes, firsts = np.unique(models[slots], return_index=True)
            lacks = [self._lacks_capacity(request, slot) for slot in slots[firsts].tolist()]
            return selected & ~np.isin(models, codes[np.array(lacks, np.bool_)])

        return self._table.derived(("serving", request), build)

    def barred(self, request: DeviceRequest) -> Mask:
        """The devices with a taint that the request does not tolerate."""

        def build() -> Mask:
            found = np.zeros(len(self._table.ids), np.bool_)
            for taint, slots in self._table.derived("taints", self._tainted).items():
                if taint.effect in _HARD and not any(each.tolerates(taint) for each in request.tolerations):
                    found[slots] = True
            return found

        return self._table.derived(("barred", request.tolerations), build)

    def is_too_costly(self, expression: str) -> bool:
        return expression in self._verdicts and self._verdicts[expression].is_too_costly

    def error_on(self, selectors: tuple[str, ...], slot: int) -> str:
        driver, device = self._table.ids[slot].driver, self._table.devices[slot]
        verdicts = (compile_selector(each).evaluate(driver, device) for each in selectors)
        return next((each for each in verdicts if isinstance(each, str)), "")

    def _lacks_capacity(self, request: DeviceRequest, slot: int) -> bool:
        return consumption(request, self._table.ids[slot].driver, self._table.devices[slot]) is None

    def _tainted(self) -> dict[Taint, list[int]]:
        table = self._table
        found: dict[Taint, list[int]] = {}
        for slot in np.flatnonzero(table.columns["has_taints"]).tolist():
            for taint in table.devices[slot].taints:
                found.setdefault(taint, []).append(slot)
        for rule in self.rules.values():
            if not rule.selects or (rule.device_class and rule.device_class not in self.classes):
                continue
            of_class = self.classes[rule.device_class].selectors if rule.device_class else ()
            selected = self.select(of_class + rule.selectors).selected
            pools = (
                pool
                for key, pool in table.pools.items()
                if rule.driver in (None, key[0]) and rule.pool in (None, key[1])
            )
            found.setdefault(rule.taint, []).extend(
                slot
                for pool in pools
                for slot in pool.slots
                if selected[slot] and rule.device in (None, table.ids[slot].name)
            )
        return found

    def _evaluate(self, expression: str, among: Mask, budget: int | None) -> tuple[NDArray[np.int8], int]:
        """The selector's verdicts, known for all of `among` unless the budget has run out, and the work done."""
        table, selector = self._table, compile_selector(expression)
        known = self._verdicts.setdefault(expression, _Verdicts(np.zeros(0, np.int8)))
        if len(known.by_slot) < len(among):
            known.by_slot = np.pad(known.by_slot, (0, len(among) - len(known.by_slot)))
        slots = np.flatnonzero(among & (known.by_slot == _UNKNOWN))
        if not len(slots) or selector.fault or known.is_too_costly:
            return known.by_slot, 0
        samples, kinds = self.attributes.kinds(selector.names, slots)
        if len(samples) * selector.cost > _MOST_WORK:
            known.is_too_costly = True
            return known.by_slot, 0
        verdicts = np.full(len(samples), _UNKNOWN, np.int8)
        count = len(samples) if budget is None else min(len(samples), budget // selector.cost + 1)
        for kind, slot in enumerate(samples[:count].tolist()):
            verdict = selector.evaluate(table.ids[slot].driver, table.devices[slot])
            verdicts[kind] = _ERROR if isinstance(verdict, str) else _YES if verdict else _NO
        known.by_slot[slots] = verdicts[kinds]
        return known.by_slot, count * selector.cost
