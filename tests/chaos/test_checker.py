"""The checker of hack/chaos, on made-up histories: for each property, what it must object to and what it must allow."""

import itertools

import pytest
from msgspec.structs import replace

from hack.chaosrun.checker.history import History, Job, Lease, Node, Pod, Span, Write
from hack.chaosrun.checker.verdict import judge

OVERFILLED, UNFINISHED, EVICTED = "nodes overfilled", "attempts left unfinished", "healthy gangs evicted"
LOST, NO_LEASE = "gangs lost", "writes without the Lease"
PODS = "/api/v1/namespaces/default/pods"


class Story:
    """100 s on one node of 4 CPUs. Process 1 leads throughout, and a gang's timeout is 5 s."""

    def __init__(self):
        self.history = History(end=100, nodes=[Node(0, "n", {"cpu": 4})])
        self.pods = {}
        self.lead((1, 0, 100))

    def lead(self, *terms):
        self.history.leases = [Lease(at, pid, at, 15) for pid, start, end in terms for at in range(start, end + 1, 2)]
        return self

    def submit(self, at, gang, size, minimum=None, cpu=1):
        for name in (f"{gang}-{index}" for index in range(size)):
            self.add(Pod(at, name, name, gang, minimum or size, 5, {"cpu": cpu}, answered=True))
        return self

    def add(self, pod):
        self.pods[pod.name] = pod
        self.history.pods.append(pod)
        return self

    def change(self, at, *names, **fields):
        for name in names:
            self.add(replace(self.pods[name], at=at, **fields))
        return self

    def bind(self, at, *names, meant=None, attempt="a", process=1):
        """`meant` is all that the attempt meant to bind."""
        meant = meant or names
        ring = dict(itertools.pairwise([*meant, meant[0]]))
        for name in names:
            self.write(at, "POST", f"{PODS}/{name}/binding", process)
            self.change(at, name, node="n", attempt=attempt, attempt_size=len(meant), attempt_next=ring[name])
        return self

    def squat(self, at, cpu, name="rival"):
        return self.add(Pod(at, name, name, requests={"cpu": cpu}, node="n"))

    def evict(self, at, name):
        return self.write(at, "POST", f"{PODS}/{name}/eviction").change(at + 0.1, name, gone=True)

    def suspend(self, at, job):
        self.history.jobs.append(Job(at + 0.1, job, suspended=True))
        return self.write(at, "PATCH", f"/apis/batch/v1/namespaces/default/jobs/{job}", suspends=True)

    def write(self, at, method="PATCH", path=f"{PODS}/some/status", process=1, **fields):
        self.history.writes.append(Write(at, process, method, path, 200, **fields))
        return self

    def note(self, **lists):
        for name, entry in lists.items():
            getattr(self.history, name).append(entry)
        return self

    def broken(self):
        return {name for name, violations in judge(self.history).items() if violations}


def running():
    return Story().submit(1, "g", 2, cpu=2).bind(2, "g-0", "g-1")


def half_bound():
    """At 10 s."""
    return Story().submit(1, "g", 2).bind(10, "g-0", meant=["g-0", "g-1"])


def finished(story, at, process=1):
    return story.bind(at, "g-1", meant=["g-0", "g-1"], process=process)


def test_a_gang_that_fills_its_node_exactly_breaks_nothing():
    assert running().broken() == set()


@pytest.mark.parametrize(
    ("fate", "expected"),
    [({}, {OVERFILLED}), ({"deleting": True}, {OVERFILLED}), ({"phase": "Failed"}, set()), ({"gone": True}, set())],
)
def test_a_pod_uses_room_until_it_has_ended(fate, expected):
    assert running().change(2.1, "g-0", **fate).submit(2.2, "h", 1).bind(2.3, "h-0").broken() == expected


@pytest.mark.parametrize(
    ("bound_at", "silent", "expected"),
    [(11, False, set()), (14, False, {OVERFILLED}), (18, True, set()), (22, True, {OVERFILLED})],
)
def test_a_rival_s_pod_is_an_excuse_only_until_it_could_be_known(bound_at, silent, expected):
    story = Story().submit(1, "g", 1).squat(10, cpu=4).bind(bound_at, "g-0")
    assert (story.note(silences=Span(9, 30)) if silent else story).broken() == expected


def test_a_rival_that_overfills_is_not_held_against_us():
    assert Story().submit(1, "g", 1).squat(2, cpu=3).squat(3, cpu=3, name="late").bind(20, "g-0").broken() == set()


@pytest.mark.parametrize(("bound_at", "expected"), [(11, set()), (20, {OVERFILLED})])
def test_a_removed_node_has_no_room(bound_at, expected):
    story = Story().note(nodes=Node(10, "n", {"cpu": 4}, gone=True))
    assert story.submit(1, "g", 1).bind(bound_at, "g-0").broken() == expected


@pytest.mark.parametrize(("at", "expected"), [(16, set()), (20, {UNFINISHED})])
def test_an_attempt_is_finished_in_time(at, expected):
    assert finished(half_bound(), at).broken() == expected


def test_an_attempt_that_is_never_finished_is_noticed():
    assert half_bound().broken() == {UNFINISHED, LOST}


@pytest.mark.parametrize(("at", "expected"), [(45, set()), (50, {UNFINISHED})])
def test_the_timeout_stands_still_in_an_outage(at, expected):
    story = half_bound().note(outages=Span(11, 30)).note(outages=Span(20, 40))
    assert finished(story, at).broken() == expected


@pytest.mark.parametrize(("at", "expected"), [(40, set()), (44, {UNFINISHED})])
def test_the_timeout_starts_anew_with_a_leader(at, expected):
    assert finished(half_bound().lead((1, 0, 16), (2, 32, 100)), at, process=2).broken() == expected


def test_the_timeout_starts_anew_with_each_bind():
    story, meant = Story().submit(1, "g", 3), ["g-0", "g-1", "g-2"]
    for at, name in zip((10, 18, 26), meant, strict=True):
        story.bind(at, name, meant=meant)
    assert story.broken() == set()


def test_annotations_cannot_pass_half_a_gang_off_as_whole():
    assert Story().submit(1, "g", 2).bind(10, "g-0").bind(30, "g-1", attempt="b").broken() == {UNFINISHED}


def test_a_gang_that_waits_for_a_replacement_is_not_half_bound():
    story = Story().submit(1, "g", 3, minimum=2).bind(2, "g-0", "g-1").change(5, "g-1", gone=True)
    assert story.bind(90, "g-2", attempt="b").broken() == set()


def test_an_attempt_at_replacements_has_a_timeout_too():
    story = Story().submit(1, "g", 5, minimum=3).bind(2, "g-0", "g-1", "g-2").change(5, "g-1", "g-2", gone=True)
    meant = {"meant": ["g-3", "g-4"], "attempt": "b"}
    assert story.bind(10, "g-3", **meant).bind(30, "g-4", **meant).broken() == {UNFINISHED}


@pytest.mark.parametrize(("at", "expected"), [(12, {EVICTED}), (15, set()), (25, {UNFINISHED})])
def test_an_attempt_is_undone_at_its_timeout(at, expected):
    assert half_bound().evict(at, "g-0").change(50, "g-1", gone=True).broken() == expected


def test_an_eviction_counts_from_when_it_was_sent_but_only_if_it_ends_the_attempt():
    def evicted():
        return half_bound().write(15, "POST", f"{PODS}/g-0/eviction")

    assert evicted().change(25, "g-0", "g-1", gone=True).broken() == set()
    assert finished(evicted(), 25).broken() == {UNFINISHED}


def test_suspending_its_job_undoes_an_attempt():
    story = half_bound().suspend(15, "g").change(40, "g-0", "g-1", gone=True)
    assert story.broken() == {LOST}
    assert story.note(jobs=Job(41, "g")).broken() == set()


def test_a_gang_that_started_is_never_evicted():
    assert running().evict(50, "g-0").broken() == {EVICTED}
    assert running().change(5, "g-1", gone=True).evict(50, "g-0").broken() == {EVICTED}
    assert running().suspend(50, "g").note(jobs=Job(60, "g")).broken() == {EVICTED}
    assert finished(half_bound(), 14).evict(50, "g-0").broken() == {EVICTED}


def test_a_late_eviction_is_allowed_where_the_gang_has_started_without_the_pod():
    story = Story().submit(1, "g", 3, minimum=2).bind(10, "g-0", meant=["g-0", "g-1"])
    assert story.bind(17, "g-1", "g-2", attempt="b").evict(18, "g-0").broken() == set()


def test_another_scheduler_s_pod_is_never_evicted():
    assert Story().squat(1, cpu=1).evict(50, "rival").broken() == {EVICTED}


def test_a_gang_that_waits_at_the_end_is_lost():
    assert Story().submit(1, "g", 2).broken() == {LOST}
    assert Story().submit(1, "g", 2).change(9, "g-0", "g-1", gone=True).broken() == set()


@pytest.mark.parametrize(("outage", "expected"), [(Span(0, 0), {LOST}), (Span(5, 40), set())])
def test_a_pod_that_is_ignored_is_lost_even_if_found_later(outage, expected):
    story = Story().add(Pod(1, "g-0", "g-0", "g")).note(outages=outage)
    assert story.bind(50, "g-0").broken() == expected


def test_a_job_that_our_eviction_failed_is_lost():
    failure = Job(20, "g", failed=True)
    assert half_bound().evict(15, "g-0").change(20, "g-1", gone=True).note(jobs=failure).broken() == {LOST}
    assert running().change(19, "g-0", phase="Failed").note(jobs=failure).broken() == set()


@pytest.mark.parametrize(
    ("process", "at", "expected"),
    [(1, 24, set()), (1, 26, {NO_LEASE}), (2, 29, {NO_LEASE}), (2, 31, set()), (1, 40, {NO_LEASE})],
)
def test_a_write_needs_a_lease_that_has_not_lapsed(process, at, expected):
    assert Story().lead((1, 0, 10), (2, 30, 100)).write(at, process=process).broken() == expected


def test_a_released_lease_covers_nothing():
    assert Story().lead((1, 0, 10), (None, 11, 11)).write(13).broken() == {NO_LEASE}
