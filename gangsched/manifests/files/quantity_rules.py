"""Refuses the requests and limits that the API server would refuse in a new pod."""

from collections.abc import Iterator
from fractions import Fraction

from gangsched.manifests.files.objects import Manifest, field_name
from gangsched.manifests.files.syntax import Step
from gangsched.manifests.meta import Quantities
from gangsched.manifests.podspec import PodSpec, Resources
from gangsched.manifests.shapes import MOST_RESOURCES
from gangsched.model.quantities import is_device, parse_quantity

_PLAIN = ("cpu", "memory", "ephemeral-storage")
_PAGES = "hugepages-"


def check_quantities(manifest: Manifest, spec: PodSpec, *at: Step) -> None:
    """`spec` is as it is written at this field, before any default is added."""
    parts: list[tuple[Resources | None, tuple[Step, ...]]] = [(spec.resources, ())]
    for field, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        parts += [(each.resources, (field, index)) for index, each in enumerate(containers)]
    if len({name for each, _ in parts if each for name in (*each.requests, *each.limits)}) > MOST_RESOURCES:
        raise manifest.error(f"a pod asks for more than the limit of {MOST_RESOURCES} kinds of resource", *at)
    for resources, where in parts:
        for side, name, fault in _faults(resources) if resources else ():
            cause = f"{field_name((*where, 'resources', side))}: {name[:64]} {fault}"
            raise manifest.error(cause, *at, *where, "resources", side, name)


def _faults(resources: Resources) -> Iterator[tuple[str, str, str]]:
    requests, limits = _parsed(resources.requests), _parsed(resources.limits)
    for side, amounts in (("limits", limits), ("requests", requests)):
        for name, amount in amounts.items():
            if fault := _fault(name, amount):
                yield side, name, fault
    for name in sorted(requests.keys() & limits.keys()):
        if requests[name] > limits[name]:
            yield "requests", name, "is above its limit"
        elif requests[name] < limits[name] and (_is_extended(name) or name.startswith(_PAGES)):
            yield "requests", name, "must equal its limit, since it cannot be overcommitted"


def _fault(name: str, amount: Fraction) -> str | None:
    if amount < 0:
        return "is negative"
    if _is_extended(name) and amount.denominator != 1:
        return "must be a whole number"
    if not (name in _PLAIN or name.startswith(_PAGES) or is_device(name)):
        return f"is no resource; write {', '.join(_PLAIN)}, {_PAGES}SIZE, or a name such as nvidia.com/gpu"
    return None


def _is_extended(name: str) -> bool:
    return is_device(name) and "kubernetes.io/" not in name


def _parsed(written: Quantities) -> dict[str, Fraction]:
    """What is no quantity at all is left to the pod's reader, which reports it."""
    try:
        return {name: parse_quantity(each) for name, each in written.items()}
    except ValueError:
        return {}
