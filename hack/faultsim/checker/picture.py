"""The cluster at one moment, either as it is or as the scheduler has been shown it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from hack.faultsim.checker import history
from hack.faultsim.checker.history import Amounts, Booking, Budget, Claim, Gang, Group, Node, Pod, Queue, Workload


class Picture:
    def __init__(self, gangs: Mapping[str, Gang]) -> None:
        self.gangs = gangs
        self._tables: defaultdict[type, dict[str, Any]] = defaultdict(dict)
        self.pods: dict[str, Pod] = self._tables[Pod]
        self.nodes: dict[str, Node] = self._tables[Node]
        self.groups: dict[str, Group] = self._tables[Group]
        self.workloads: dict[str, Workload] = self._tables[Workload]
        self.queues: dict[str, Queue] = self._tables[Queue]
        self.bookings: dict[str, Booking] = self._tables[Booking]
        self.budgets: dict[str, Budget] = self._tables[Budget]
        self.claims: dict[str, Claim] = self._tables[Claim]
        self.binding: dict[str, str] = {}
        """The nodes of the pods whose binds have been ordered, and are not known to have landed or failed."""
        self.evicting: set[str] = set()
        self.deleted: set[str] = set()
        """The workloads that were there."""
        self.successes: defaultdict[str, set[str]] = defaultdict(set)

    def take(self, thing: history.Object, exists: bool) -> None:
        table = self._tables[type(thing)]
        if isinstance(thing, Group) and (known := self.groups.get(thing.name)):
            if known.version > thing.version if exists else known.uid != thing.uid:
                return  # The read before a bind has overtaken the watch.
        elif isinstance(thing, Pod):
            if thing.node or thing.is_terminating or not exists:
                self.binding.pop(thing.name, None)
            elif thing.name in self.binding:
                thing = replace(thing, node=self.binding[thing.name])
            if thing.phase == "Succeeded":
                self.successes[thing.gang].add(thing.name)
        if exists:
            table[thing.name] = thing
        else:
            table.pop(thing.name, None)
            if isinstance(thing, Workload):
                self.deleted.add(thing.name)

    def assume(self, pod: str, node: str) -> None:
        self.binding[pod], self.pods[pod] = node, replace(self.pods[pod], node=node)

    def forget(self, pod: str) -> None:
        if self.binding.pop(pod, None):
            self.pods[pod] = replace(self.pods[pod], node=None)

    def assigned(self) -> list[Pod]:
        """A pod has its devices only for as long as its claim does, whose end may be shown first."""
        pods = (pod for pod in self.pods.values() if pod.node and not pod.has_ended)
        return [replace(pod, requests=pod.requests | {"device": 0}) if self._is_freed(pod) else pod for pod in pods]

    def staying(self) -> list[Pod]:
        return [pod for pod in self.assigned() if not pod.is_terminating and pod.name not in self.evicting]

    def placed(self, gang: str) -> list[Pod]:
        return [pod for pod in self.staying() if pod.gang == gang]

    def waiting(self, gang: str | None = None) -> list[Pod]:
        pods = (pod for pod in self.pods.values() if not (pod.node or pod.is_terminating))
        return [pod for pod in pods if gang in (None, pod.gang)]

    def exists(self, gang: Gang) -> bool:
        """Whether all that defines it is there."""
        has_owner = gang.kind == "pods" or (gang.name in self.workloads and not self.workloads[gang.name].has_ended)
        return has_owner and (gang.name in self.groups or not gang.has_group)

    def minimum(self, gang: Gang) -> int:
        return self.groups[gang.name].minimum if gang.name in self.groups else gang.minimum

    def succeeded(self, gang: Gang) -> int:
        """The most successes that may count toward its minimum."""
        counted = self.workloads[gang.name].succeeded if gang.name in self.workloads else 0
        return 0 if gang.kind == "StatefulSet" else max(len(self.successes[gang.name]), counted)

    def missing(self, gang: Gang) -> int:
        """The fewest members that it may still need."""
        return max(0, self.minimum(gang) - len(self.placed(gang.name)) - self.succeeded(gang))

    def is_held(self, gang: Gang) -> bool:
        holders = self.groups.get(gang.name), self.workloads.get(gang.name)
        stopped = (each.stop_policy != "None" for each in self.path(gang.queue))
        return any(each and each.is_held for each in holders) or any(stopped)

    def path(self, queue: str) -> list[Queue]:
        """From the top down."""
        found = self.queues[queue]
        return [*self.path(found.parent), found] if found.parent else [found]

    def is_under(self, gang: str, queue: Queue) -> bool:
        return bool(gang) and queue in self.path(self.gangs[gang].queue)

    def charges(self, pods: Iterable[Pod]) -> Counter[str]:
        """A pod on a node that is gone has no flavor."""
        found: Counter[str] = Counter()
        for pod in pods:
            node = self.nodes.get(pod.node or "")
            found.update(in_flavor(pod.requests, node.flavor if node else None))
        return found

    def use(self, queue: Queue, pods: Iterable[Pod]) -> Counter[str]:
        """A pod that is stuck terminating on a lost node uses no quota."""
        charged = (pod for pod in pods if pod.node in self.nodes or not pod.is_terminating)
        return self.charges(pod for pod in charged if self.is_under(pod.gang, queue))

    def closed_to(self, gang: Gang, now: float) -> set[str]:
        """The nodes that are booked for others now."""
        active = (each for each in self.bookings.values() if each.start <= now < each.end)
        racks = {each.rack for each in active if not self.is_for(each, gang)}
        return {node.name for node in self.nodes.values() if node.rack in racks}

    def is_for(self, booking: Booking, gang: Gang) -> bool:
        return any(each.name in booking.queues for each in self.path(gang.queue))

    def flavors(self, gang: Gang) -> list[str]:
        return [gang.flavor] if gang.flavor else sorted({node.flavor for node in self.nodes.values()})

    def slots(self, gang: Gang, beside: Collection[Pod], flavor: str) -> int:
        """How many of the gang's pods fit on the nodes of one flavor, within that flavor's limits."""
        return min(self._room(gang, beside, flavor), self._allowed(gang, beside, in_flavor(gang.requests, flavor)))

    def has_nodes_for(self, gang: Gang, count: int) -> bool:
        """For so many more, if no other gang ran and whatever the limits."""
        return sum(self._room(gang, self.placed(gang.name), each) for each in self.flavors(gang)) >= count

    def fits(self, gang: Gang, count: int, beside: Collection[Pod], flavor: str | None = None) -> bool:
        """On the one flavor, or else on all that it accepts together."""
        slots = sum(self.slots(gang, beside, each) for each in ([flavor] if flavor else self.flavors(gang)))
        return min(slots, self._allowed(gang, beside, gang.requests)) >= count

    def clash(self, gang: Gang, pod: Pod) -> bool:
        other = self.gangs.get(pod.gang)
        return other is not None and other.queue != gang.queue and (other.repels or gang.repels)

    def _is_freed(self, pod: Pod) -> bool:
        return "device" in pod.requests and not (pod.name in self.claims and self.claims[pod.name].devices)

    def _room(self, gang: Gang, beside: Collection[Pod], flavor: str) -> int:
        count = 0
        for node in (each for each in self.nodes.values() if each.flavor == flavor and not each.is_cordoned):
            used = self.charges(there := [pod for pod in beside if pod.node == node.name])
            if not any(self.clash(gang, pod) for pod in there):
                count += max(
                    0, min((node.allocatable.get(name, 0) - used[name]) // n for name, n in gang.requests.items())
                )
        return count

    def _allowed(self, gang: Gang, beside: Collection[Pod], asked: Amounts) -> int:
        limited = ((queue.limit, self.use(queue, beside)) for queue in self.path(gang.queue) if queue.limit)
        left = (
            (most - used[name]) // asked[name]
            for limit, used in limited
            for name, most in limit.items()
            if name in asked
        )
        return max(0, min(left, default=2**31))


def in_flavor(requests: Amounts, flavor: str | None, count: int = 1) -> Counter[str]:
    found = Counter({name: amount * count for name, amount in requests.items()})
    if flavor and "gpu" in found:
        found[f"gpu:{flavor}"] = found["gpu"]
    return found
