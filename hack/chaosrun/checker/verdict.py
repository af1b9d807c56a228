"""The properties, by name."""

from hack.chaosrun.checker.attempts import unfinished_attempts
from hack.chaosrun.checker.bookings import outsiders
from hack.chaosrun.checker.claims import misplaced_devices, missing_volumes
from hack.chaosrun.checker.evictions import healthy_evictions
from hack.chaosrun.checker.history import History, Violation
from hack.chaosrun.checker.jobs import failed_jobs
from hack.chaosrun.checker.leases import writes_without_the_lease
from hack.chaosrun.checker.losses import lost_gangs
from hack.chaosrun.checker.overfill import overfilled_nodes
from hack.chaosrun.checker.preemptions import eviction_loops, groundless_evictions, unfinished_evictions
from hack.chaosrun.checker.quota import exceeded_limits

_CHECKS = {
    "nodes overfilled": overfilled_nodes,
    "attempts left unfinished": unfinished_attempts,
    "healthy gangs evicted": healthy_evictions,
    "evictions without a beneficiary": groundless_evictions,
    "evictions in a loop": eviction_loops,
    "evictions left unfinished": unfinished_evictions,
    "Jobs failed by evictions": failed_jobs,
    "limits exceeded": exceeded_limits,
    "devices given twice, missing or leaked": misplaced_devices,
    "pods without their volumes": missing_volumes,
    "outsiders on booked nodes": outsiders,
    "gangs lost": lost_gangs,
    "writes without the Lease": writes_without_the_lease,
}


def judge(history: History) -> dict[str, list[Violation]]:
    return {name: list(check(history)) for name, check in _CHECKS.items()}
