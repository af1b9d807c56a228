"""Draws the cluster and its queues, and goes on editing them."""

from functools import partial

from msgspec.structs import replace

from gangsched.model.bookings import GangBooking
from gangsched.model.context import Namespace, PriorityClass
from gangsched.model.devices import ClaimSpec, ClaimTemplate, Device, DeviceClass, DeviceRequest, ResourceSlice
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.nodes import CORDON, Node
from gangsched.model.quantities import total
from gangsched.model.queues import GangQueue, StopPolicy
from gangsched.model.selectors import Requirement
from gangsched.model.workloads import WatchedKind
from hack.faultsim.cluster.api_server import ApiServer
from hack.faultsim.journal import DEVICES
from hack.faultsim.names import DEVICE_CLASS, DRIVER, FLAVORS, HOST, RACK, TEAM, in_full, in_short
from hack.faultsim.shell.watches import WORKLOAD_KINDS
from hack.faultsim.world import World

ADMIN = "administrator"

TEAMS, MODEST, HOSTILE = ("vision", "speech", "spare"), "modest", "hostile"
"""Each has a namespace and a queue of that name. `MODEST` never asks for more than its guarantee."""

PRIORITIES = (0, 10, 20)


class Administrator:
    def __init__(self, world: World, api: ApiServer) -> None:
        self._world, self._api = world, api
        self._has_devices, self._by_flavor = world.chance(0.6), world.one_of(0, 0, 0.5, 1)
        self._with_a_maximum: list[str] = []
        self.capacity: dict[str, int] = {}

    def set_up(self) -> None:
        world, put = self._world, partial(self._api.put, by=ADMIN)
        for kind in WORKLOAD_KINDS:
            put(WatchedKind(kind))
        for priority in PRIORITIES:
            put(PriorityClass(f"p{priority}", priority))
        put(DeviceClass(DEVICE_CLASS))
        for number in range(world.rng.randint(3, 5)):
            self._draw_node(f"n{number}", FLAVORS[number % 2], f"r{number // 2}")
        for team in (*TEAMS, MODEST, HOSTILE):
            put(Namespace(team, {TEAM: team}))
            for count in (1, 2):
                spec = ClaimSpec(((DeviceRequest("devices", DEVICE_CLASS, count),),))
                put(ClaimTemplate(f"{team}-{count}", team, f"{team}-{count}", spec))
        self._draw_queues()

    def book(self) -> None:
        world, now = self._world, self._world.clock.now
        start, name = now // 1 + world.one_of(0, 10, 30, 60, 200), f"booking-{world.serial()}"
        selector = (Requirement(RACK, "In", (world.one_of("r0", "r1"),)),)
        queues = world.one_of((), (world.one_of(*TEAMS),), ("vision", MODEST))
        booking = GangBooking(name, selector, start, start + world.one_of(10, 30, 60), queues, uid=name)
        self._api.put(booking, ADMIN)
        world.clock.at(booking.end + world.one_of(-20, 1, 1, 60), partial(self._api.remove, booking, ADMIN))

    def stop_a_queue(self) -> None:
        world = self._world
        queue = world.one_of(*self._api.all(GangQueue))
        self._api.patch(queue, ADMIN, stop_policy=world.one_of(StopPolicy.HOLD, StopPolicy.HOLD_AND_DRAIN))
        world.clock.after(world.between(0.5, 15), partial(self._api.patch, queue, ADMIN, stop_policy=StopPolicy.NONE))

    def enforce_maximums(self, are_enforced: bool) -> None:
        """An interruptible gang that has no end would go round and round at its queue's maximum run time."""
        for queue in (each for each in self._api.all(GangQueue) if each.name in self._with_a_maximum):
            times = dict(queue.times) | {"max_runtime": 60 * are_enforced}
            self._api.patch(queue, ADMIN, times=tuple(times.items()))

    def change_a_limit(self) -> None:
        if queue := self._api.named(GangQueue, self._world.one_of(*TEAMS, HOSTILE)):
            self._api.patch(queue, ADMIN, limit=in_full(self._draw_limit(in_short(queue.guaranteed))))

    def cordon(self) -> None:
        if node := self._world.pick([each for each in self._api.all(Node) if not each.taints]):
            self._api.patch(node, ADMIN, taints=(CORDON,))
            self._world.clock.after(self._world.between(0.5, 15), partial(self._api.patch, node, ADMIN, taints=()))

    def lose_a_node(self) -> str | None:
        """It is back once its pods have been collected."""
        if node := self._world.pick(self._api.all(Node)):
            for each in filter(None, (node, self._api.named(ResourceSlice, node.name))):
                self._api.remove(each, ADMIN)
            self._world.clock.after(self._world.between(7, 20), partial(self._add_node, replace(node, taints=())))
        return node.name if node else None

    def _draw_node(self, name: str, flavor: str, rack: str) -> None:
        world, labels = self._world, {FLAVOR_LABEL: flavor, RACK: rack, HOST: name}
        has = {"cpu": world.one_of(6000, 8000) * world.scale, "gpu": world.one_of(2, 4, 4) * world.scale}
        devices = world.one_of(0, 2, 4) * world.scale * self._has_devices
        self._add_node(Node(name, in_full(has, pods=110), labels | ({DEVICES: str(devices)} if devices else {})))
        self.capacity = total(
            [self.capacity.items(), has.items(), {"device": devices, f"gpu:{flavor}": has["gpu"]}.items()]
        )

    def _add_node(self, node: Node) -> None:
        self._api.put(node, ADMIN)
        if devices := tuple(Device(f"d{n}", node=node.name) for n in range(int(node.labels.get(DEVICES, 0)))):
            self._api.put(ResourceSlice(node.name, DRIVER, node.name, devices), ADMIN)

    def _draw_queues(self) -> None:
        """The guarantees never add up to more than there is."""
        world, left = self._world, dict(self.capacity)
        has_a_department, guarantees = world.chance(0.5), {}
        for team in (MODEST, "vision", "speech", HOSTILE, "spare"):
            own = {}
            if team == MODEST or world.chance({HOSTILE: 0.3, "spare": 0}.get(team, 0.8)):
                names = [f"gpu:{each}" for each in FLAVORS] if world.chance(self._by_flavor) else ["gpu"]
                for name in (*names, *(["device"] if left.get("device") else [])):
                    wanted = world.rng.randint(1, 4 // len(names)) * world.scale
                    own[name] = min(wanted, left[name], left[name.partition(":")[0]])
                    for each in {name, name.partition(":")[0]}:
                        left[each] -= own[name]
            guarantees[team] = own if all(own.values()) else {}
            self._add_queue(team, guarantees[team], "research" if has_a_department and team in TEAMS[:2] else None)
        if has_a_department and (guarantees["vision"].keys() == guarantees["speech"].keys() or not self._by_flavor):
            guaranteed = total(guarantees[team].items() for team in TEAMS[:2])
        else:
            guaranteed = total(_without_flavors(guarantees[team]) for team in TEAMS[:2])
        if has_a_department:
            limit = in_full(self._draw_limit(guaranteed))
            self._api.put(GangQueue("research", None, in_full(guaranteed), limit, uid="research"), ADMIN)

    def _add_queue(self, team: str, guaranteed: dict[str, int], parent: str | None) -> None:
        world = self._world
        times = {
            "max_grace": world.one_of(3, 10, 10, 600),
            "reclaim_after": world.one_of(0, 0, 0, 8),
            "min_runtime": world.one_of(0, 0, 0, 8),
        }
        if team != MODEST and world.chance(0.2):
            self._with_a_maximum.append(team)
        queue = GangQueue(
            team,
            parent,
            in_full(guaranteed),
            in_full(self._draw_limit(guaranteed)),
            namespace_selector=(Requirement(TEAM, "In", (team,)),),
            times=tuple(times.items()),
            scavenger=team == "spare" and world.chance(0.5),
            uid=team,
        )
        self._api.put(queue, ADMIN)

    def _draw_limit(self, guaranteed: dict[str, int]) -> dict[str, int]:
        world, plain = self._world, total([_without_flavors(guaranteed)])
        names = [name for name in ("gpu", "gpu:h100", "device") if world.chance(0.25)]
        return {name: plain.get(name.partition(":")[0], 0) + world.rng.randint(1, 5) * world.scale for name in names}


def _without_flavors(amounts: dict[str, int]) -> list[tuple[str, int]]:
    return [(name.partition(":")[0], amount) for name, amount in amounts.items()]
