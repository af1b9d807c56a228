"""The forms in which a demand keeps to one flavor, so that what it would be charged is definite."""

import numpy as np

from gangsched.engine.placement.eligibility import eligible
from gangsched.engine.state.arrays import Mask, holds_one
from gangsched.engine.state.demand import Demand, Flavors
from gangsched.engine.state.state import State
from gangsched.model.quantities import Amounts, is_device
from gangsched.model.shapes import Shape


def in_each_flavor(state: State, demand: Demand) -> list[Demand]:
    """One form for each flavor that could hold its pods. It is empty if flavors make no difference to the demand.

    Pods for which flavors do not count, such as a launcher with no GPU, go anywhere. So does a pod that only one flavor
    can hold go there, whatever the others take.
    """
    if demand.flavors is not None:
        return [demand] if demand.flavors else []
    nodes, named = state.ledger.nodes, state.queues.flavored
    if len(nodes.flavors().values) < 2 and not named:
        return []
    shapes = tuple(dict.fromkeys(each.shape for each in demand.pod_sets))
    choices = nodes.derived(
        ("flavor choices", shapes, demand.rest, named), lambda: _choices(state, shapes, demand.rest)
    )
    return [demand.in_flavors(each) for each in choices]


def has_flavor(state: State, shape: Shape) -> bool:
    return shape.devices is not None or _counts_by_flavor(state, shape.requests)


def _choices(state: State, shapes: tuple[Shape, ...], rest: Amounts) -> list[Flavors]:
    nodes = state.ledger.nodes
    options: dict[Shape | None, list[str]] = {
        each: _holding(state, each.requests, eligible(nodes, each.nodes)) for each in shapes if has_flavor(state, each)
    }
    if _counts_by_flavor(state, rest):
        options[None] = _holding(state, tuple((name, 1) for name, _ in rest), nodes.present())
    # A pod that no node can hold may be one that the gang can do without.
    options = {key: some for key, some in options.items() if some}
    flexible = [set(some) for some in options.values() if len(some) > 1]
    if not options or not (flexible or state.queues.flavored):
        return []
    common = sorted(set.intersection(*flexible)) if flexible else [""]
    chosen = (tuple((key, each if len(some) > 1 else some[0]) for key, some in options.items()) for each in common)
    return [Flavors(each, state.queues.flavored, is_forced=not flexible) for each in chosen]


def _holding(state: State, requests: Amounts, mask: Mask) -> list[str]:
    ledger = state.ledger
    codes, values = ledger.nodes.flavors()
    fits = holds_one({name: ledger.allocatable(name) for name, _ in requests}, requests, mask)
    return [values[code] for code in np.unique(codes[fits > 0]).tolist()]


def _counts_by_flavor(state: State, amounts: Amounts) -> bool:
    return any(is_device(name) or name in state.queues.flavored for name, _ in amounts)
