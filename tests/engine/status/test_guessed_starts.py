"""A gang that is promised no start gets a guess, which is seldom rewritten."""

import pytest

from gangsched.model.bookings import GangBooking
from tests.engine.builders import pod, queue
from tests.engine.reservation.test_guesses import HOUR, cluster, remember


def guessed(world, name):
    report = world.report(name)
    assert report.estimated_start is None
    return report.guessed_start and report.guessed_start - world.now


def about(seconds):
    return pytest.approx(seconds, rel=0.25)


def test_a_running_gang_is_guessed_to_go_on_for_as_long_as_it_has_run():
    world = cluster(1).put(pod("runs")).run(5 * HOUR).put(pod("waits")).run(5)
    assert guessed(world, "waits") == about(5 * HOUR)
    assert world.is_quiet(4 * HOUR)


def test_a_line_goes_by_the_past_runs_of_its_class():
    world = remember(cluster(2), *[2 * HOUR] * 5)
    for number in range(8):
        world.put(pod(f"p{number}")).run(1)
    assert [guessed(world.run(3), f"p{n}") for n in (2, 3, 4, 7)] == [about(n * HOUR) for n in (2, 2, 4, 6)]


def test_it_counts_whole_nodes_and_not_their_sum():
    world = cluster(2, cpu=2).put(pod("a", node="n0"), pod("b", node="n1")).run(3 * HOUR)
    assert guessed(world.put(pod("wide", cpu=2)).run(5), "wide") == about(3 * HOUR)


def test_a_limit_delays_it_like_a_lack_of_nodes():
    world = cluster(9).put(queue("one", limit={"cpu": 1}))
    for number in range(4):
        world.submit(f"g{number}", 1, queue="one").run(1)
    assert guessed(world.run(3), "g3") == about(3 * HOUR)


def test_it_keeps_clear_of_a_booking():
    world = cluster(1).put(pod("runs")).run(5)
    world.put(GangBooking("work", (), world.now + 1.2 * HOUR, world.now + 9 * HOUR), pod("a"), pod("b")).run(5)
    assert guessed(world, "b") > 9 * HOUR


def test_a_scavenger_comes_after_the_gangs_that_wait():
    world = cluster(1).put(queue("spare", scavenger=True), pod("runs")).run(1).submit("crumbs", 1, queue="spare")
    assert guessed(world.put(pod("a"), pod("b"), pod("c")).run(5), "crumbs") == about(4 * HOUR)


def test_a_distant_booking_for_one_queue_hides_no_gang_from_another():
    world = cluster(1).put(queue("lab"), pod("runs")).run(1)
    world.put(GangBooking("later", (), world.now + 500 * HOUR, world.now + 501 * HOUR, ("lab",)))
    world.submit("ours", 1, queue="lab").submit("theirs", 1).run(5)
    assert sorted(guessed(world, name) for name in ("ours", "theirs")) == [about(HOUR), about(2 * HOUR)]


def test_a_declared_start_that_others_may_push_back_is_a_guess():
    world = cluster(1, reserve_after=9 * HOUR).submit("runs", 1, runtime=2 * HOUR, user="ann").run(1)
    assert guessed(world.submit("waits", 1, user="bob").run(5), "waits") == pytest.approx(2 * HOUR, abs=10)


def test_there_is_none_beside_a_promise_or_behind_a_pod_that_never_ends():
    world = cluster(1).submit("runs", 1, runtime=HOUR).run(1).submit("next", 1, finite=False).run(1)
    world.submit("last", 1).submit("huge", 2).run(5)
    assert (world.report("next").guessed_start, guessed(world, "last"), guessed(world, "huge")) == (None, None, None)


def test_an_overdue_guess_waits_for_the_next_change():
    world = cluster(1).put(pod("runs")).run(1).put(pod("waits")).run(5)
    assert world.is_quiet(24 * HOUR)
    assert guessed(world.put(pod("another")).run(5), "waits") == about(24 * HOUR)


def test_churn_seldom_rewrites_the_guesses_of_a_long_line():
    world = remember(cluster(2), *[200] * 50)
    for number in range(20):
        world.put(pod(f"p{number:02}")).run(0.01)
    seen = set()
    for number in range(14):
        seen.add(world.run(100).finish(f"p{number:02}").run(0.5).report("p19").guessed_start)
    assert None not in seen
    assert len(seen) <= 4
