"""The time that counts against a scheduler: it stands still in an outage, and starts anew with each leader."""

from itertools import pairwise

from hack.chaosrun.checker.history import History, Span

_LATE_RENEWAL = 4
"""The Lease is renewed every 2 s. A longer gap means that its holder was dead, frozen or cut off."""


class Clock:
    def __init__(self, history: History) -> None:
        steps = list(pairwise(history.leases))
        self._takeovers = [new.at for old, new in steps if new.holder != old.holder]
        leaderless = [Span(old.at, new.at) for old, new in steps if new.at - old.at > _LATE_RENEWAL or not old.holder]
        self._stops = sorted([*history.outages, *history.silences, *leaderless], key=lambda span: span.start)

    def running(self, start: float, end: float) -> float:
        """The seconds between the two for which it did not stand still."""
        seconds, reached = 0.0, start
        for stop in self._stops:
            seconds += max(0, min(stop.start, end) - reached)
            reached = max(reached, stop.end)
        return seconds + max(0, end - reached)

    def longest_under_one_leader(self, start: float, end: float) -> float:
        marks = [start, *(at for at in self._takeovers if start < at < end), end]
        return max(self.running(*term) for term in pairwise(marks))
