"""What the page shows beyond the commands' answers and the map: workloads, bookings and single devices."""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from gangsched.explain.answers import Answer, quantities
from gangsched.model.bookings import GangBooking
from gangsched.model.devices import Device, DeviceClaim, DeviceId, ResourceSlice
from gangsched.model.facts import Fact
from gangsched.model.quantities import total
from gangsched.model.selectors import matches
from gangsched.model.times import format_time
from gangsched.model.views import EngineView, GangView

_MODEL_ATTRIBUTES = ("profile", "productName", "model", "family", "type")
"""Drivers name these as they like. The first that a device has says best what it is."""
ANOTHER = ""
"""Stands for a holder of a device that is no gang of ours, or that the viewer may not read."""


class GangDetail(Answer, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    namespace: str
    name: str
    queued_since: str | None = None
    """As in its `GangEntry`, which tells apart the runs of a CronJob that share a name."""
    uid: str = ""
    """It differs for a later gang of the same name. Empty while its PodGroup is missing."""
    workloads: list[tuple[str, str]] = []
    """The kind and name of each of its highest controllers."""
    is_suspended: bool = False
    """Whether one of its workloads is, by its user or for an eviction."""
    user: str = ""
    started: str | None = None
    requests: dict[str, str] = {}
    """Of its bound members or, if none is bound, of all."""


class BookingEntry(Answer, frozen=True, kw_only=True):
    name: str
    start: str
    end: str
    queues: list[str]
    """With none it is for maintenance."""
    nodes: list[int]
    """Places in the map's `nodes`."""
    invalid: str | None


class NodeDevice(Struct, frozen=True, array_like=True, gc=False):
    name: str
    model: int
    """A place in `device_models`."""
    holders: list[str]
    """Gangs as namespace/name, or `ANOTHER`. Only a shareable device or claim has several."""


class PageData(Answer, frozen=True, kw_only=True):
    gangs: list[GangDetail]
    bookings: list[BookingEntry]
    """Those that have not ended, the earliest first."""
    device_models: list[str]
    devices: dict[str, list[NodeDevice]]
    """By node, those that a DRA driver publishes for that node alone."""

    def shown_to(self, may_read: Callable[[str], bool]) -> "PageData":
        """Without a word of the namespaces that the viewer may not read."""

        def shown(device: NodeDevice) -> NodeDevice:
            holders = [each if each and may_read(each.partition("/")[0]) else ANOTHER for each in device.holders]
            return device if holders == device.holders else replace(device, holders=sorted(holders))

        devices = {node: list(map(shown, some)) for node, some in self.devices.items()}
        return replace(self, gangs=[gang for gang in self.gangs if may_read(gang.namespace)], devices=devices)


def page_data(view: EngineView, facts: list[Fact]) -> PageData:
    gangs = [_detail(view.gangs[key]) for key in sorted(view.gangs) if view.gangs[key].ours]
    booked = (each for each in facts if isinstance(each, GangBooking) and (each.invalid or each.end > view.now))
    bookings = [_booking(view, each) for each in sorted(booked, key=lambda each: (each.start, each.name))]
    holders = _holders(view, facts)
    models: dict[str, int] = {}
    devices: dict[str, list[NodeDevice]] = {}
    for node, key, device in _local_devices(facts):
        model = models.setdefault(_model(key, device), len(models))
        devices.setdefault(node, []).append(NodeDevice(key.name, model, sorted(holders.get(key, ()))))
    return PageData(gangs=gangs, bookings=bookings, device_models=list(models), devices=devices)


def _detail(gang: GangView) -> GangDetail:
    bound = [pod for pod in gang.placed if pod.node]
    started = min((pod.bound_at for pod in bound if pod.bound_at), default=None)
    return GangDetail(
        namespace=gang.key.namespace,
        name=gang.key.name,
        queued_since=format_time(gang.queued_since) if gang.queued_since else None,
        uid=gang.key.part or (gang.group.uid if gang.group else ""),
        workloads=_top_workloads(gang),
        is_suspended=any(each.suspended for each in gang.workloads),
        user=gang.reported_settings.user,
        started=format_time(started) if started else None,
        requests=quantities(total(pod.shape.requests for pod in bound or gang.members).items()),
    )


def _top_workloads(gang: GangView) -> list[tuple[str, str]]:
    """Of a kind that is not watched, only what the pods name is known."""
    known = {(each.kind, each.name) for each in gang.workloads}
    tops = {(top.kind, top.name) for top in (each.owner or each for each in gang.workloads)}
    tops -= {(each.kind, each.name) for each in gang.workloads if each.owner}
    for traits in {pod.traits for pod in gang.pods}:
        named = [(each.kind, each.name) for each in traits.controllers]
        if named and named[-1] not in known:
            tops = tops.difference(named) | {named[-1]}
    return sorted(tops)


def _booking(view: EngineView, booking: GangBooking) -> BookingEntry:
    return BookingEntry(
        name=booking.name,
        start=format_time(booking.start),
        end=format_time(booking.end),
        queues=list(booking.queues),
        nodes=[place for place, node in enumerate(view.nodes) if matches(booking.selector, node.labels)],
        invalid=booking.invalid,
    )


def _local_devices(facts: list[Fact]) -> Iterator[tuple[str, DeviceId, Device]]:
    """Only the slices of a pool's newest generation count."""
    slices = sorted((each for each in facts if isinstance(each, ResourceSlice)), key=lambda each: each.generation)
    newest = {(each.driver, each.pool): each.generation for each in slices}
    for each in slices:
        for device in each.devices if each.generation == newest[each.driver, each.pool] else ():
            if device.node:
                yield device.node, DeviceId(each.driver, each.pool, device.name), device


def _model(key: DeviceId, device: Device) -> str:
    found = (device.attributes.get(f"{key.driver}/{name}") for name in _MODEL_ATTRIBUTES)
    return next((str(each[1]) for each in found if each), key.driver)


def _holders(view: EngineView, facts: list[Fact]) -> dict[DeviceId, set[str]]:
    found: dict[DeviceId, set[str]] = {}
    for claim in facts:
        if isinstance(claim, DeviceClaim) and claim.allocation:
            keys = (view.gang_of.get(uid) for uid in claim.reserved_for)
            gangs = {str(key) if key and view.gangs[key].ours else ANOTHER for key in keys} or {ANOTHER}
            for each in claim.allocation.devices:
                if not each.admin_access:
                    found.setdefault(each.device, set()).update(gangs)
    return found
