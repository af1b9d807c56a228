"""Checks a demand's device selectors before it is placed."""

import numpy as np

from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.state.causes import DevicesRefused, Wait
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.devices.claims import named_claims
from gangsched.engine.state.devices.table import place_of
from gangsched.engine.state.pod_runs import runs_of
from gangsched.engine.state.state import State
from gangsched.model.devices import MOST_CONSUMERS, DeviceRequest
from gangsched.model.reasons import Reason
from gangsched.model.shapes import NodeFilter

_WORK_PER_STEP = 20_000
_MOST_REQUESTS = 256


def evaluate_some(state: State, demand: Demand | Wait | None) -> bool:
    """Evaluate a bounded share of the selectors. Returns True if the caller should put off the decision for that."""
    if not isinstance(demand, Demand) or not demand.has_devices:
        return False
    matching, left = state.devices.matching, _WORK_PER_STEP
    requests = {request for request, _ in _requests(demand) if request.device_class in matching.classes}
    for selectors in sorted(map(matching.selectors_of, requests)) if len(requests) <= _MOST_REQUESTS else ():
        if (left := left - matching.evaluate_some(selectors, left)) <= 0:
            return True
    return False


def refusal(state: State, demand: Demand) -> Wait | None:
    """Why the demand's claims cannot be allocated, however many devices are free."""
    table, matching, requests = state.devices.table, state.devices.matching, _requests(demand)
    if len({request for request, _ in requests}) > _MOST_REQUESTS:
        return _unsupported(f"its claims have more than the limit of {_MOST_REQUESTS} different requests")
    for request, nodes in requests:
        selectors = matching.selectors_of(request)
        failed = matching.select(selectors).failed
        if any(map(matching.is_too_costly, selectors)):
            return _unsupported(f"a selector of its request {request.name} is too costly for so many devices")
        if failed.any() and len(rows := np.flatnonzero(table.per_node(failed) * eligible(state.ledger.nodes, nodes))):
            slots = np.flatnonzero(failed).tolist()
            slot = next(each for each in slots if table.nodes_at(place_of(table.devices[each]))[rows[0]])
            why = f"a selector of its request {request.name} fails on the device {table.ids[slot]}"
            return Wait(DevicesRefused(Reason.INVALID_SPEC, f"{why}: {matching.error_on(selectors, slot)}"))
    if not demand.partial and demand.total > MOST_CONSUMERS:
        sharing: dict[str, int] = {}
        for pod, count in runs_of(demand.pods):
            for _, name in named_claims(pod):
                sharing[name] = sharing.get(name, 0) + count
                if sharing[name] - (len(demand.pods) - demand.total) > MOST_CONSUMERS:
                    return _unsupported(
                        f"its members share the claim {name}, but at most {MOST_CONSUMERS} pods may share one"
                    )
    return None


def _unsupported(detail: str) -> Wait:
    return Wait(DevicesRefused(Reason.UNSUPPORTED, detail))


def _requests(demand: Demand) -> list[tuple[DeviceRequest, NodeFilter]]:
    shapes = (each.shape for each in demand.pod_sets)
    specs = dict.fromkeys((spec, each.nodes) for each in shapes if each.devices for spec in each.devices.own)
    return list(dict.fromkeys((each, nodes) for spec, nodes in specs for some in spec.requests for each in some))
