"""The checker of hack/chaos, on made-up histories: for each property, what it must object to and what it must allow."""

import pytest

from hack.chaosrun.checker.history import Job, Node, Pod, Span
from tests.chaos.story import PODS, Story

OVERFILLED, UNFINISHED, EVICTED = "nodes overfilled", "attempts left unfinished", "healthy gangs evicted"
LOST, NO_LEASE = "gangs lost", "writes without the Lease"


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


@pytest.mark.parametrize(
    ("process", "at", "expected"),
    [(1, 24, set()), (1, 26, {NO_LEASE}), (2, 29, {NO_LEASE}), (2, 31, set()), (1, 40, {NO_LEASE})],
)
def test_a_write_needs_a_lease_that_has_not_lapsed(process, at, expected):
    assert Story().lead((1, 0, 10), (2, 30, 100)).write(at, process=process).broken() == expected


def test_a_released_lease_covers_nothing():
    assert Story().lead((1, 0, 10), (None, 11, 11)).write(13).broken() == {NO_LEASE}
