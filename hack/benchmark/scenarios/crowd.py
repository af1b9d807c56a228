"""A large cluster that is full, and the gangs that wait for it."""

import random

from hack.benchmark.workload import Gang, Node, Pool, Size

_POOL = Pool("node", 10, Size(4_000, 16_384))


def crowd(node_count: int, waiting_count: int) -> tuple[list[Node], list[Gang], list[Gang]]:
    """Nodes, running gangs and waiting gangs. The room of one running pod holds any one waiting pod, and never two."""
    dice = random.Random(0)

    def run_time() -> dict[str, int]:
        return {"expectedRuntimeSeconds": dice.randrange(3_600, 86_400)}

    def size() -> Size:
        return Size(dice.randrange(3_100, 4_001, 100), dice.randrange(1_024, 16_385, 512))

    nodes = _POOL.nodes(node_count)
    running = [
        Gang(f"running{n}", _POOL.slots, _POOL.largest, _POOL, run_time(), nodes[n].name) for n in range(node_count)
    ]
    waiting = [Gang(f"waiting{n}", 2 if n % 4 == 3 else 1, size(), _POOL, run_time()) for n in range(waiting_count)]
    return nodes, running, waiting
