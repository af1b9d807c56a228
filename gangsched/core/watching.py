"""Narrows a wait to the pods that can end it, so that a gang that nothing can help costs nothing.

Only pods that run now are watched. One that comes later and goes again gives back no more than it took.
"""

import numpy as np

from gangsched.core.arrays import Mask
from gangsched.core.placement import Problem
from gangsched.core.queues import Queue
from gangsched.core.state import State


def watch(state: State, problem: Problem, queues: list[Queue], among: Mask | None = None) -> frozenset[str]:
    """For `Wait.watched`: the tenants, `among` these, that use a node of the problem's or are charged to `queues`."""
    ledger, departures = state.ledger, state.departures
    matters = np.append(problem.pool, False)[departures.rows] | charged_to(state, queues)
    chosen = (matters if among is None else matters & among).tolist()
    uids = [uid for uid, tenant in ledger.tenants.items() if chosen[tenant.slot]]
    return frozenset([*uids, ""] if ledger.reservations or ledger.nominees else uids)


def charged_to(state: State, queues: list[Queue]) -> Mask:
    return state.departures.accounts_where(lambda names: any(each in queues for each in state.queues.charged(names)))
