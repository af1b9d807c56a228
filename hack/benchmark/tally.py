"""Where and when each pod was bound, and whether that was valid. It shares no code with any scheduler."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable

from hack.benchmark.workload import Gang, Node, gang_name


class Tally:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.gangs: dict[str, Gang] = {}
        self.bound_at: dict[str, float] = {}
        """By pod, in the order of the binds. Pods that were created on a node are not here."""
        self.ended_at: dict[str, float] = {}
        self.running: Counter[str] = Counter()
        """Bound pods that have not ended, by gang."""
        self.whole: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._places: defaultdict[str, list[str]] = defaultdict(list)
        """The node of each pod that was ever bound, by gang."""
        self._tenants: defaultdict[str, list[Gang]] = defaultdict(list)
        self._overfilled: set[str] = set()

    def add_nodes(self, nodes: Iterable[Node]) -> None:
        self.nodes |= {node.name: node for node in nodes}

    def add_gangs(self, gangs: Iterable[Gang]) -> None:
        for gang in gangs:
            self.gangs[gang.name] = gang
            if gang.runs_on:
                for _ in range(gang.members):
                    self._charge(gang, gang.runs_on)

    def bound(self, pod: str, node: str, at: float) -> None:
        self.bound_at[pod] = at
        self._charge(gang := self.gangs[gang_name(pod)], node)
        if self.is_whole(gang):
            self.whole[gang.name].set()

    def ended(self, pod: str, node: str, at: float) -> None:
        self.ended_at[pod] = at
        self.running[gang_name(pod)] -= 1
        self._tenants[node].remove(self.gangs[gang_name(pod)])

    def is_whole(self, gang: Gang) -> bool:
        return len(self._places[gang.name]) == gang.members

    def problems(self, knows_gangs: bool) -> list[str]:
        placed = [(self.gangs[name], [self.nodes[node] for node in nodes]) for name, nodes in self._places.items()]
        found = {
            "nodes that were overfilled": sorted(self._overfilled),
            "gangs outside their pool": [g.name for g, nodes in placed if any(n.pool != g.pool for n in nodes)],
        }
        if knows_gangs:
            found["gangs that are partly bound"] = [g.name for g, nodes in placed if 0 < len(nodes) < g.members]
            found["gangs outside their required topology"] = [g.name for g, nodes in placed if _is_split(g, nodes)]
        return [f"{what}: {len(names)}, such as {names[0]}" for what, names in found.items() if names]

    def _charge(self, gang: Gang, node: str) -> None:
        self._places[gang.name].append(node)
        self.running[gang.name] += 1
        self._tenants[node].append(gang)
        used = map(sum, zip(*(tenant.size for tenant in self._tenants[node]), strict=True))
        if any(amount > room for amount, room in zip(used, self.nodes[node].room, strict=True)):
            self._overfilled.add(node)


def _is_split(gang: Gang, nodes: list[Node]) -> bool:
    level = gang.spec.get("topology", {}).get("required")
    return level is not None and len({node.labels[level] for node in nodes}) > 1
