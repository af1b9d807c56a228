"""Tells a history in lines that a person can read."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from hack.faultsim.checker import history
from hack.faultsim.checker.history import Entry, Violation
from hack.faultsim.checker.replay import Replay
from hack.faultsim.clock import START

_MOST_LINES = 60


def whole(entries: Sequence[Entry]) -> Iterator[str]:
    return map(line, entries)


def around(entries: Sequence[Entry], violation: Violation) -> Iterator[str]:
    """What led up to it for the gangs that it names, and the cluster as it was then."""
    before = [each for each in entries if each.at <= violation.at]
    names = "|".join(filter(None, violation.gangs)) or r"g\d+"
    is_relevant = re.compile(rf"\b({names})\b|fault: crash|new engine|phase:").search
    lines = (line(each) for each in before if not isinstance(each, history.Shown))
    yield from [each for each in lines if is_relevant(each)][-_MOST_LINES:]
    replay = Replay()
    for entry in before:
        replay.apply(entry)
    truth = replay.truth
    yield "The cluster then:"
    for thing in (*truth.queues.values(), *truth.bookings.values(), *truth.budgets.values()):
        yield f"  {_described(thing)}"
    for node in truth.nodes.values():
        there = (pod.name + " (terminating)" * pod.is_terminating for pod in truth.assigned() if pod.node == node.name)
        yield f"  {_described(node)}: {', '.join(there)}"
    for name in dict.fromkeys([*truth.groups, *truth.workloads]):
        yield f"  {_described(replay.gangs[name])}"
        if said := replay.said.get(name):
            yield f"      {_text(said)}"


def line(entry: Entry) -> str:
    return f"{entry.at - START:10.3f}  {_text(entry)}"


def _text(entry: Entry) -> str:
    match entry:
        case history.Stored():
            return f"{entry.by} {'stores' if entry.exists else 'removes'} {_described(entry.object)}"
        case history.Shown():
            return f"    the engine sees {'' if entry.exists else 'the end of '}{_described(entry.object)}"
        case history.Submitted():
            return f"a user submits {_described(entry.gang)}"
        case history.Counted():
            return f"the Job of {entry.gang} counts {entry.pod} as failed"
        case history.Started():
            return "a new engine starts"
        case history.BindsOrdered():
            return f"the engine binds {', '.join(f'{pod} to {node}' for pod, node in entry.nodes.items())}"
        case history.BindsUndone():
            return f"the engine learns that {', '.join(entry.pods)} stay unbound"
        case history.EvictionsOrdered():
            told = (
                f"{', '.join(each.pods)} ({each.reason}{f' by {each.preemptor}' if each.preemptor else ''})"
                for each in entry.victims
            )
            return f"the engine evicts {' and '.join(told)}"
        case history.EvictionsCancelled():
            return f"the engine lets {', '.join(entry.pods)} stay"
        case history.EvictionRefused():
            return f"the disruption budget of {entry.gang} refuses an eviction"
        case history.Said():
            reserved = f" [reserved for {entry.reserved_for}]" if entry.reserved_for else ""
            return f"status of {entry.gang}: {entry.reason or 'fine'}{reserved}: {entry.message}"
        case history.Fault():
            return f"fault: {entry.kind}: {entry.detail}"
        case history.Phase():
            return f"phase: {entry.name}"
    return "the engine breaks"


def _described(thing: Any) -> str:
    """The fields that differ from their defaults."""
    shown = []
    for field in msgspec.structs.fields(thing):
        value = getattr(thing, field.name)
        if field.name == "name" or value in (field.default, {}) or (isinstance(thing, history.Pod) and field.required):
            continue
        value = value - START if field.name in ("start", "end") else value
        shown.append(field.name.removeprefix("is_") if value is True else f"{field.name}={value}")
    return " ".join([type(thing).__name__, thing.name, *shown])
