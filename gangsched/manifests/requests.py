"""A pod's effective request: what the kubelet charges for it."""

from collections import Counter
from fractions import Fraction
from typing import Any

from gangsched.manifests.meta import Quantities
from gangsched.manifests.podspec import Allocation, Container, PodSpec, PodStatus
from gangsched.model.quantities import Amounts, freeze, parse_quantity, to_units

# Counter's + adds and its | takes the larger, per resource. Its values are Fractions here, which its type cannot say.
_Exact = Counter[Any]


def effective_requests(spec: PodSpec, status: PodStatus) -> Amounts:
    infeasible = resize_is_infeasible(status)
    given = {each.name: each for each in (*status.container_statuses, *status.init_container_statuses)}

    def while_running(container: Container) -> _Exact:
        return _resized(container.resources.requests, given.get(container.name), infeasible)

    sidecars, init_peak = _exact({}), _exact({})
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            sidecars += while_running(container)
        else:
            init_peak |= _exact(container.resources.requests) + sidecars
    requests = sum(map(while_running, spec.containers), sidecars) | init_peak

    if spec.resources:
        whole_pod = _resized(spec.resources.requests, status, infeasible)
        for name in spec.resources.requests:
            if name in ("cpu", "memory") or name.startswith("hugepages-"):
                requests[name] = whole_pod[name]
    requests += _exact(spec.overhead or {})
    return freeze({**{name: to_units(name, Fraction(value)) for name, value in requests.items()}, "pods": 1})


def resize_is_infeasible(status: PodStatus) -> bool:
    for condition in status.conditions:
        if condition.type == "PodResizePending":
            return condition.reason == "Infeasible"
    return status.resize == "Infeasible"


def _resized(wanted: Quantities, given: Allocation | None, infeasible: bool) -> _Exact:
    """During a resize the larger of old and new is in use, unless the kubelet has refused the new."""
    if given is None or given.resources is None:
        return _exact(wanted)
    held = _exact(given.resources.requests) | _exact(given.allocated_resources or {})
    return held if infeasible else held | _exact(wanted)


def _exact(quantities: Quantities) -> _Exact:
    parsed: dict[str, Any] = {name: parse_quantity(written) for name, written in quantities.items()}
    return Counter(parsed)
