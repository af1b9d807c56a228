"""Puts the scheduler's values into the checker's own words."""

from collections.abc import Iterable
from math import inf

from gangsched.model.bookings import GangBooking
from gangsched.model.commands import EvictPods, SuspendWorkload
from gangsched.model.context import Budget
from gangsched.model.devices import DeviceClaim
from gangsched.model.facts import Fact
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from gangsched.model.reports import Report
from gangsched.model.runs import preemptor_in
from gangsched.model.workloads import Workload
from hack.faultsim.checker import history
from hack.faultsim.names import GANG, RACK, in_short

DEVICES = "example.com/devices"
"""A label that tells how many devices a node has or a pod claims, so that the checker need not look that up."""


def gang_name(key: GangKey | str) -> str:
    """A pod whose workload is gone may be a gang by itself to the engine. Its name begins with its old gang's."""
    return str(key).rpartition("/")[2].partition("-")[0]


def record_of(fact: Fact) -> history.Object | None:
    """None for an object that no check needs."""
    match fact:
        case Pod():
            return history.Pod(
                fact.uid,
                fact.labels.get(GANG, ""),
                in_short(fact.shape.requests) | _devices(fact),
                fact.node,
                fact.phase,
                fact.deleted is not None,
                fact.untracked,
                fact.unscheduled is not None,
            )
        case PodGroup():
            minimum = fact.settings.min_member or 1
            return history.Group(fact.name, fact.uid, fact.version, minimum, bool(fact.settings.hold))
        case Workload() if not fact.owner:
            is_held = bool(fact.settings.hold)
            return history.Workload(fact.name, fact.suspended, fact.marked, is_held, fact.has_ended, fact.succeeded)
        case DeviceClaim():
            devices = fact.allocation.devices if fact.allocation else ()
            return history.Claim(fact.owner or "", tuple(f"{each.device.pool}/{each.device.name}" for each in devices))
        case Node():
            allocatable = in_short(fact.allocatable) | _devices(fact)
            return history.Node(fact.name, allocatable, fact.labels[FLAVOR_LABEL], fact.labels[RACK], bool(fact.taints))
        case GangQueue():
            return history.Queue(
                name=fact.name,
                parent=fact.parent,
                guaranteed=in_short(fact.guaranteed),
                limit=in_short(fact.limit),
                stop_policy=fact.stop_policy.value,
                is_scavenger=bool(fact.scavenger),
                **dict(fact.times),
            )
        case GangBooking():
            return history.Booking(fact.name, fact.selector[0].values[0], fact.start, fact.end, fact.queues)
        case Budget():
            return history.Budget(fact.name, fact.allowed)
    return None


def victims_of(commands: Iterable[EvictPods | SuspendWorkload]) -> tuple[history.Victim, ...]:
    return tuple(
        history.Victim(
            each.pods[0].labels.get(GANG, ""),
            tuple(pod.uid for pod in each.pods),
            each.reason.value,
            (preemptor := preemptor_in(each.cause)) and gang_name(preemptor),
            isinstance(each, EvictPods) and each.force_at < inf,
        )
        for each in commands
    )


def said_in(report: Report, now: float) -> history.Said:
    holding = {each.type: each.reason for each in report.conditions if each.holds}
    return history.Said(
        now,
        gang_name(report.gang),
        report.reason,
        report.message,
        report.counts.scheduled,
        "Scheduled" in holding,
        holding.get("Reserved"),
        report.estimated_start,
    )


def _devices(fact: Pod | Node) -> history.Amounts:
    return {"device": int(fact.labels[DEVICES])} if DEVICES in fact.labels else {}
