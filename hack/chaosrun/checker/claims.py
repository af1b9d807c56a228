"""A pod is bound only where its devices and its volume are ready. No device is in two claims, or kept for nothing."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from hack.chaosrun.checker.clock import Clock
from hack.chaosrun.checker.history import Claim, History, Violation

_TIME_TO_RELEASE = 15
"""Seconds for the rest of a gang's claims and binds, each with a timeout, and then for the release."""


def misplaced_devices(history: History) -> Iterator[Violation]:
    by_pod: defaultdict[str, list[Claim]] = defaultdict(list)
    for claim in history.claims:
        by_pod[claim.pod].append(claim)
    yield from _given_twice(history)
    yield from _missing(history, by_pod)
    yield from _leaked(history, by_pod)


def _given_twice(history: History) -> Iterator[Violation]:
    holding: dict[str, Claim] = {}
    for claim in history.claims:
        old = holding.pop(claim.name, None)
        for node, device in set(claim.devices) - set(old.devices if old else ()):
            for other in (other for other in holding.values() if (node, device) in other.devices):
                yield Violation(claim.at, f"{device} of {node} was given to both {other.name} and {claim.name}")
        if claim.devices:
            holding[claim.name] = claim


def _missing(history: History, by_pod: dict[str, list[Claim]]) -> Iterator[Violation]:
    """From its bind until it ends or is deleted."""
    left = {pod.uid: pod.version for pod in reversed(history.pods) if pod.node and not pod.placed}
    for pod in (pod for pod in history.arrivals() if pod.devices and pod.placed):
        claims = by_pod.get(pod.uid, [])
        at_bind = [each for each in claims if each.version < pod.version][-1:]
        later = [each for each in claims if pod.version < each.version < left.get(pod.uid, inf)]
        if not at_bind or any(
            [node for node, _ in each.devices] != [pod.node] * pod.devices for each in at_bind + later
        ):
            yield Violation(pod.at, f"{pod.name} was on {pod.node} without its {pod.devices} devices there")


def _leaked(history: History, by_pod: dict[str, list[Claim]]) -> Iterator[Violation]:
    clock, pods = Clock(history), {pod.uid: pod for pod in history.pods}
    waited_until = {pod.uid: pod.at for pod in reversed(history.pods) if not pod.waits}
    for uid, claims in by_pod.items():
        since: float | None = None
        for claim in [*claims, Claim(history.end, 0, claims[0].name, uid)]:
            if claim.devices and since is None:
                since = claim.at
            elif not claim.devices and since is not None:
                seconds = clock.longest_under_one_leader(since, min(claim.at, waited_until.get(uid, history.end)))
                if seconds > _TIME_TO_RELEASE:
                    yield Violation(since, f"{claim.name} held devices for {seconds:.0f} s while its pod waited")
                since = None
        if claims[-1].devices and not (uid in pods and pods[uid].uses_room):
            yield Violation(history.end, f"{claims[-1].name} still held devices at the end")


def missing_volumes(history: History) -> Iterator[Violation]:
    zones, sent = {node.name: node.zone for node in history.nodes}, history.binds_sent()
    volumes = {volume.pod: volume for volume in history.volumes}
    for pod in (pod for pod in history.arrivals() if pod.has_volume):
        volume = volumes.get(pod.uid)
        if volume is None or volume.at > sent.get(pod.name, pod.at):
            yield Violation(pod.at, f"{pod.name} was bound before its volume existed")
        elif volume.zone != zones[pod.node]:
            yield Violation(pod.at, f"{pod.name} was bound to {pod.node}, and its volume is in {volume.zone}")
