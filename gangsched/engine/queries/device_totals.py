"""What a sum of the nodes' allocatable gets wrong about devices, and what a copy of a node would publish."""

import numpy as np

from gangsched.engine.claims.device_supply import served
from gangsched.engine.state.state import State
from gangsched.model.devices import ResourceSlice
from gangsched.model.views import CommonDevices


def common_devices(state: State) -> tuple[CommonDevices, ...]:
    table, nodes, found = state.devices.table, state.ledger.nodes, []
    for resource, counts in sorted(served(state).items()) if table.remote else ():
        for reach, slots in table.remote.items():
            if count := int(counts[slots].sum()):
                reached = (nodes.rows[row] for row in np.flatnonzero(nodes.matching(reach)).tolist())
                names = tuple(node.name for node in reached if node and resource in dict(node.devices))
                if len(names) > 1:
                    found.append(CommonDevices(resource, count, names))
    return tuple(found)


def counted_in_shares(state: State) -> frozenset[str]:
    return frozenset(resource for resource, counts in served(state).items() if (counts > 1).any())


def local_slices(state: State, node: str) -> tuple[ResourceSlice, ...]:
    table = state.devices.table
    own = (key for key, pool in table.pools.items() if {table.devices[slot].node for slot in pool.slots} == {node})
    return tuple(each for key in own for each in table.slices_of(key))
