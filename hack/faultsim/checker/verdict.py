"""Runs every check over a history."""

import re
from collections import defaultdict
from collections.abc import Iterable

from hack.faultsim.checker import charges, evictions, owners, status, teams, whole_gangs
from hack.faultsim.checker.history import Broke, Entry, Violation
from hack.faultsim.checker.replay import Check, Replay


class EngineHolds(Check):
    NAME, WATCHES = "engine-broke", (Broke,)

    def watch(self, entry: Entry) -> None:
        assert isinstance(entry, Broke)
        self.fail(entry.at, entry.how, *re.findall(r"\bg\d+\b", entry.how))


CHECKS: tuple[type[Check], ...] = (
    *(whole_gangs.StartsWhole, whole_gangs.NeverLeftInPart),
    *(charges.NoNodeOverfilled, charges.NoLimitExceeded, charges.OnlyWhereAllowed, charges.DevicesComeWhole),
    *(evictions.EveryVictimHasAGround, evictions.EveryPlanIsFull, evictions.EvictionsEnd),
    *(owners.KeepsItsRoom, owners.SurvivesEviction, owners.NeverLost),
    *(teams.GetsItsGuarantee, status.SaysWhy, status.SaysWhen, EngineHolds),
)


def judge(entries: Iterable[Entry]) -> list[Violation]:
    """The first violation of each check, the earliest first."""
    replay = Replay()
    checks, watching = [each(replay) for each in CHECKS], defaultdict(list)
    for check in checks:
        for kind in check.WATCHES:
            watching[kind].append(check)
    for entry in entries:
        for check in watching[type(entry)]:
            check.watch(entry)
        replay.apply(entry)
    return sorted((check.violations[0] for check in checks if check.violations), key=lambda each: each.at)
