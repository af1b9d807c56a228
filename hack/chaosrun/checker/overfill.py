"""No bind of ours goes to a node that lacks the room.

Two schedulers cannot agree on a node, so a bind is excused where another scheduler's pod, or the node's removal, came
too shortly before it to be known. Our own pods are never an excuse.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hack.chaosrun.checker.history import History, Pod, Violation

_WATCH_LAG = 2
_SILENCE_NOTICED = 8
"""A watch is asked to end after 5 s, and is stale once it is 3 s late."""


def overfilled_nodes(history: History) -> Iterator[Violation]:
    allocatable = {node.name: Counter(node.allocatable) for node in history.nodes}
    removed = {node.name: node.at for node in history.nodes if node.gone}
    began = history.binds_sent()
    tenants: defaultdict[str, dict[str, Pod]] = defaultdict(dict)  # Each as it was when it arrived.
    arrived: set[str] = set()
    for pod in history.pods:
        if not pod.uses_room:
            tenants[pod.node].pop(pod.uid, None)
        elif pod.uid not in arrived:
            arrived.add(pod.uid)
            room, beside = allocatable.get(pod.node, Counter()), list(tenants[pod.node].values())
            # A kubelet refuses the pod that does not fit, so that one is never in another's way.
            if not _excess(room, [pod, *beside]):
                tenants[pod.node][pod.uid] = pod
            if not pod.gang:
                continue
            sent = began.get(pod.name, pod.at)
            known = [other for other in beside if other.gang or _knowable(history, other.at, sent)]
            if pod.node in removed and _knowable(history, removed[pod.node], sent):
                yield Violation(pod.at, f"{pod.name} was bound to {pod.node}, which had been removed")
            elif excess := _excess(room, [pod, *known]):
                names = ", ".join(other.name for other in known)
                yield Violation(pod.at, f"{pod.name} overfilled {pod.node} by {excess}, beside {names}")


def _excess(room: Counter[str], pods: list[Pod]) -> dict[str, int]:
    return dict(sum((Counter(pod.requests) for pod in pods), Counter[str]()) - room)


def _knowable(history: History, happened: float, sent: float) -> bool:
    silent = any(span.start - _WATCH_LAG < happened < span.end for span in history.silences)
    return sent - happened > _WATCH_LAG + (_SILENCE_NOTICED if silent else 0)
