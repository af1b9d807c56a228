"""Each way to fail a check, on a made-up history that passes without it."""

import pytest
from msgspec.structs import replace

from hack.faultsim.checker import history as h
from hack.faultsim.checker.verdict import CHECKS, judge

GPU = {"gpu": 1}


class Story:
    """One node of 4 GPUs. Queue `a` is guaranteed 2 of them, and queue `b` borrows. The scheduler sees all at once."""

    def __init__(self):
        self.now, self.entries, self.pods = 0, [h.Started(0)], {}
        self.put(h.Node("n", {"gpu": 4, "device": 2}, "h100", "r"))
        self.put(h.Queue(name="a", guaranteed={"gpu": 2}, max_grace=10)).put(h.Queue(name="b", max_grace=10))

    def add(self, kind, *fields, **named):
        self.entries.append(kind(self.now, *fields, **named))
        return self

    def wait(self, seconds):
        self.now += seconds
        return self

    def put(self, thing, by="user", exists=True, is_shown=True):
        if isinstance(thing, h.Pod):
            self.pods[thing.name] = thing
        self.add(h.Stored, thing, exists, by)
        return self.add(h.Shown, thing, exists) if is_shown else self

    def submit(self, name, size, queue="b", requests=GPU, **fields):
        fields = {"kind": "Job", "minimum": size, "has_group": False, **fields}
        self.add(h.Submitted, h.Gang(name=name, queue=queue, size=size, requests=requests, **fields))
        for number in range(size):
            self.put(h.Pod(f"{name}-{number}", name, requests, is_told_why=True))
        return self.put(h.Workload(name))

    def of(self, gang, count=None):
        return [each for each in self.pods.values() if each.gang == gang][:count]

    def bind(self, gang, count=None, landing=None):
        pods = self.of(gang, count)
        self.add(h.BindsOrdered, gang, {pod.name: "n" for pod in pods})
        for pod in pods[:landing]:
            self.put(replace(pod, node="n", phase="Running"), h.SCHEDULER)
        return self.say(gang, "", len(pods[:landing]), is_whole=landing is None)

    def run(self, name, size, *more, **fields):
        return self.submit(name, size, *more, **fields).bind(name)

    def say(self, gang, reason, scheduled=0, is_whole=False, **fields):
        return self.add(h.Said, gang, reason, "", scheduled, is_whole, **fields)

    def evict(self, gangs, reason, preemptor=None, count=None):
        victims = (h.Victim(each, tuple(pod.name for pod in self.of(each, count)), reason, preemptor) for each in gangs)
        return self.add(h.EvictionsOrdered, tuple(victims))

    def lose(self, pod):
        return self.put(self.pods[pod], "somebody", exists=False)

    def rest(self, after=100):
        return self.wait(after).add(h.Phase, "rest")

    def full(self):
        """The borrower `x` fills the node, and `y` waits within its guarantee."""
        return self.run("x", 4).submit("y", 2, "a").say("y", "InsufficientCapacity")

    def claim(self, pod, device):
        return self.put(h.Claim(pod, (f"n/{device}",)), h.SCHEDULER)


def rival(gpus):
    return h.Pod("rival", "", {"gpu": gpus}, "n", "Running")


def with_devices(story):
    return story.submit("x", 2, requests={"device": 1}).claim("x-0", "d0")


def pick(is_bad, bad, good):
    return bad if is_bad else good


CASES = {
    "partial-start": {
        "too few": lambda s, bad: s.submit("x", 3).bind("x", 3 - bad),
        "held": lambda s, bad: s.submit("x", 2).put(h.Workload("x", is_held=bad)).bind("x"),
        "a leader with no room for the rest": lambda s, bad: s.submit("x", 4 + bad, is_staged=True).bind("x", 1),
    },
    "left-in-part": {
        "never undone": lambda s, bad: (
            s.submit("x", 2)
            .bind("x", landing=pick(bad, 1, None))
            .put(rival(3))
            .say("x", pick(bad, "InsufficientCapacity", ""), 2 - bad, not bad)
            .rest()
        ),
    },
    "node-overfilled": {
        "beside a rival that was shown": lambda s, bad: s.put(rival(3), is_shown=bad).run("x", 2),
        "after a crash": lambda s, bad: (
            s.submit("x", 3).put(replace(s.pods["x-0"], node="n"), h.SCHEDULER, is_shown=False).run("y", 3 + bad)
        ),
    },
    "limit-exceeded": {
        "of a flavor": lambda s, bad: s.put(h.Queue(name="b", limit={"gpu:h100": 2})).run("x", 2 + bad),
    },
    "forbidden-node": {
        "booked": lambda s, bad: s.put(h.Booking("k", "r", 0, 9, (pick(bad, "a", "b"),))).run("x", 1),
        "another flavor": lambda s, bad: s.run("x", 1, flavor=pick(bad, "a100", "h100")),
    },
    "devices": {
        "given twice": lambda s, bad: with_devices(s).claim("x-1", pick(bad, "d0", "d1")),
        "bound first": lambda s, bad: (with_devices(s) if bad else with_devices(s).claim("x-1", "d1")).bind("x"),
        "leaked": lambda s, bad: (
            with_devices(s).lose("x-1").say("x", "WaitingForMembers").put(h.Claim("x-0", ("n/d0",) * bad)).rest()
        ),
    },
    "no-ground": {
        "equal priority": lambda s, bad: s.run("x", 4).submit("y", 2, priority=1 - bad).evict("x", "priority", "y"),
        "beyond its guarantee": lambda s, bad: s.run("x", 4).submit("y", 2 + bad, "a").evict("x", "reclaim", "y"),
        "covered": lambda s, bad: (
            s.put(h.Queue(name="b", guaranteed={"gpu": 3 + bad})).full().evict("x", "reclaim", "y")
        ),
        "cut below its minimum": lambda s, bad: (
            s.run("x", 4, minimum=2 + bad).submit("y", 2, "a").evict("x", "reclaim", "y", count=2)
        ),
        "rolled back whole": lambda s, bad: (
            s.submit("x", 2)
            .bind("x", landing=1)
            .add(h.BindsUndone, ("x-1",) * (not bad))
            .evict("x", "rollback", count=1 + bad)
        ),
    },
    "bad-plan": {
        "does not fit": lambda s, bad: (
            s.put(rival(2 + bad)).run("x", 2 - bad).submit("y", 2, "a").evict("x", "reclaim", "y")
        ),
        "needless": lambda s, bad: (
            s.run("x", 2).run("z", 2).submit("y", 2, "a").evict(pick(bad, "xz", "x"), "reclaim", "y")
        ),
        "budget": lambda s, bad: (
            s.run("x", 4).put(h.Budget("x", 4 - bad)).submit("y", 2, priority=1).evict("x", "priority", "y")
        ),
        "deleted": lambda s, bad: s.full().put(h.Workload("y"), exists=not bad).evict("x", "reclaim", "y"),
    },
    "evictions-go-on": {
        "in a calm": lambda s, bad: s.full().add(h.Phase, "drain").wait(pick(bad, 9000, 9)).evict("x", "reclaim", "y"),
    },
    "room-lost": {
        "within the timeout": lambda s, bad: s.run("x", 4).lose("x-0").wait(pick(bad, 59, 61)).run("y", 1),
    },
    "workload-harmed": {
        "counted": lambda s, bad: s.run("x", 1).add(h.Counted, "x", "x-0", pick(bad, h.SCHEDULER, "kubelet")),
        "left marked": lambda s, bad: s.run("x", 1).put(h.Workload("x", is_marked=bad)).rest(),
        "left untracked": lambda s, bad: s.run("x", 1).put(replace(s.pods["x-0"], is_untracked=bad)).rest(),
        "resumed against its user": lambda s, bad: (
            s.submit("x", 1)
            .put(h.Workload("x", is_suspended=True, is_marked=not bad))
            .put(h.Workload("x"), h.SCHEDULER)
        ),
    },
    "gang-lost": {
        "beside free room": lambda s, bad: (
            s.put(h.Queue(name="b", limit={"gpu": 1 + bad})).submit("x", 2).say("x", "QuotaExceeded").rest()
        ),
    },
    "guarantee-late": {
        "behind a borrower": lambda s, bad: s.add(h.Phase, "calm").wait(1000).full().rest(after=pick(bad, 90, 80)),
    },
    "untrue-status": {
        "reason": lambda s, bad: s.full().say("y", pick(bad, "ExceedsCluster", "InsufficientCapacity")).rest(),
        "count": lambda s, bad: s.run("x", 2).say("x", "", 2 - bad, True).rest(),
    },
    "late-start": {
        "with no overrun": lambda s, bad: (
            s.add(h.Phase, "calm")
            .run("x", 4, declared=pick(bad, 500, 10))
            .submit("y", 2)
            .say("y", "InsufficientCapacity", start=10)
            .wait(60)
            .say("y", "InsufficientCapacity")
        ),
    },
    "engine-broke": {"exception": lambda s, bad: s.add(h.Broke, "KeyError") if bad else s},
}


@pytest.mark.parametrize(("check", "case"), [(check, case) for check, cases in CASES.items() for case in cases])
def test_a_check_fails_on_the_bad_history_alone(check, case):
    assert [each.check for each in judge(CASES[check][case](Story(), True).entries)] == [check]
    assert judge(CASES[check][case](Story(), False).entries) == []


def test_every_check_has_a_case():
    assert CASES.keys() == {each.NAME for each in CHECKS}
