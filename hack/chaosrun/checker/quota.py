"""No bind takes a queue past a limit, or goes to a queue that does not admit its namespace."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from hack.chaosrun.checker.history import DEVICES, GPU, History, Node, Pod, Violation

_WATCH_LAG = 2


def charge(pods: Iterable[Pod], nodes: dict[str, Node]) -> Counter[str]:
    total = Counter[str]()
    for pod in pods:
        total += Counter({**pod.requests, DEVICES: pod.devices})
        if pod.node in nodes:
            total += Counter({f"{GPU}:{nodes[pod.node].flavor}": pod.requests.get(GPU, 0)})
    return total


def exceeded_limits(history: History) -> Iterator[Violation]:
    """One watch shows all pods in the order of their writes, so a scheduler's late view is no excuse."""
    nodes = {node.name: node for node in history.nodes}
    charged: defaultdict[str, dict[str, Pod]] = defaultdict(dict)
    for pod in (pod for pod in history.pods if pod.queue in history.queues):
        queue, others = history.queues[pod.queue], charged[pod.queue]
        if not pod.uses_room:
            others.pop(pod.uid, None)
        elif pod.uid not in others:
            others[pod.uid] = pod
            if pod.namespace != queue.namespace:
                yield Violation(pod.at, f"{pod.name} ran in queue {pod.queue}, which does not admit {pod.namespace}")
            lost = {name for name, node in nodes.items() if node.gone and node.at < pod.at + _WATCH_LAG}
            used = charge((each for each in others.values() if each.node not in lost), nodes)
            for resource in charge([pod], nodes).keys() & queue.limit.keys():
                if used[resource] > queue.limit[resource]:
                    yield Violation(pod.at, f"{pod.name} took queue {pod.queue} to {used[resource]} {resource}")
