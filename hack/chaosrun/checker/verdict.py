"""The five properties, by name."""

from hack.chaosrun.checker.attempts import unfinished_attempts
from hack.chaosrun.checker.evictions import healthy_evictions
from hack.chaosrun.checker.history import History, Violation
from hack.chaosrun.checker.leases import writes_without_the_lease
from hack.chaosrun.checker.losses import lost_gangs
from hack.chaosrun.checker.overfill import overfilled_nodes

_CHECKS = {
    "nodes overfilled": overfilled_nodes,
    "attempts left unfinished": unfinished_attempts,
    "healthy gangs evicted": healthy_evictions,
    "gangs lost": lost_gangs,
    "writes without the Lease": writes_without_the_lease,
}


def judge(history: History) -> dict[str, list[Violation]]:
    return {name: list(check(history)) for name, check in _CHECKS.items()}
