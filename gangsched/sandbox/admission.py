"""What a kubelet charges for a pod.

This repeats arithmetic that the scheduler has, on purpose: a kubelet that borrowed it would share its mistakes, and
no test would see a node overfilled.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

from gangsched.sandbox.api import Json

Amounts = Counter[str]
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)([KMGTPE]i|[numkMGTPE])?")
_SCALES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


def thousandths(quantity: str) -> int:
    """The API server rounds every amount of a resource up to this precision."""
    parts = _QUANTITY.fullmatch(quantity)
    if parts is None:
        raise ValueError(f"'{quantity}' is not a quantity")
    return math.ceil(Fraction(parts[1]) * _SCALES[parts[2] or ""] * 1000)


def allocatable(node: Json) -> Amounts:
    return _rounded(_parsed(node.get("status", {}).get("allocatable", {})))


def charge(pod: Json) -> Amounts:
    """Millicores of CPU, and whole units of everything else. What a claim for extended resources meets is free."""
    spec = pod["spec"]
    running, peak = Amounts(), Amounts()
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            running += _requests(container)
        else:
            peak |= running + _requests(container)
    for container in spec["containers"]:
        running += _requests(container)
    total = Amounts({**(running | peak), **_requests(spec)}) + _parsed(spec.get("overhead", {}))
    for mapping in pod.get("status", {}).get("extendedResourceClaimStatus", {}).get("requestMappings", ()):
        del total[mapping["resourceName"]]
    return _rounded(total) + Amounts(pods=1)


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def _requests(holder: Json) -> Amounts:
    return _parsed(holder.get("resources", {}).get("requests", {}))


def _parsed(quantities: Mapping[str, str]) -> Amounts:
    return Amounts({resource: thousandths(quantity) for resource, quantity in quantities.items()})


def _rounded(amounts: Amounts) -> Amounts:
    return Amounts({name: amount if name == "cpu" else -(-amount // 1000) for name, amount in amounts.items()})
