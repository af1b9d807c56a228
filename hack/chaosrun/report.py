"""Prints what was struck, how much there was to judge, and the verdict."""

from collections import Counter
from itertools import groupby

import click

from hack.chaosrun.checker.attempts import half_bound_spells
from hack.chaosrun.checker.clock import Clock
from hack.chaosrun.checker.history import History
from hack.chaosrun.checker.verdict import judge
from hack.chaosrun.plan import KINDS
from hack.chaosrun.run import Outcome
from hack.chaosrun.site import HOSTILE

_EXAMPLES = 5


def show_faults(outcome: Outcome) -> None:
    click.secho(f"\n{outcome.struck.total()} faults took effect, and {outcome.missed} missed", bold=True)
    for kind in KINDS:
        if outcome.struck[kind]:
            click.echo(f"{outcome.struck[kind]:7} {kind}")


def show_verdict(history: History) -> bool:
    """Says whether every property held."""
    done = [write for write in history.writes if write.status and not write.refused]
    grounds, arrivals = Counter(order.reason for order in history.orders), history.arrivals()
    figures = {
        "gangs": len(history.gangs()),
        "binds": sum(write.binds for write in done),
        "pods evicted": sum(write.evicts for write in done),
        "Jobs suspended": sum(write.suspends for write in done),
        **{f"orders to evict: {reason}": count for reason, count in sorted(grounds.items())},
        "pods bound with devices": sum(pod.devices > 0 for pod in arrivals),
        "pods bound with a volume": sum(pod.has_volume for pod in arrivals),
        "pods bound for the hostile tenant": sum(pod.queue == HOSTILE for pod in arrivals),
        "bookings": len(history.bookings),
        "writes begun": len(history.writes),
        "terms as the leader": sum(1 for holder, _ in groupby(lease.holder for lease in history.leases) if holder),
        "s in all": round(history.end - history.start),
        "s in which timeouts ran": round(Clock(history).running(history.start, history.end)),
        "s of those, at most, for a gang half bound": round(
            max((seconds for *_, seconds in half_bound_spells(history)), default=0), 1
        ),
    }
    click.secho("\nWhat was judged", bold=True)
    for name, figure in figures.items():
        click.echo(f"{figure:7} {name}")
    click.secho("\nViolations", bold=True)
    verdict = judge(history)
    for name, violations in verdict.items():
        click.secho(f"{len(violations):7} {name}", fg="red" if violations else None)
        for violation in violations[:_EXAMPLES]:
            click.echo(f"          at {violation.at - history.start:.1f} s, {violation.text}")
    return not any(verdict.values())
