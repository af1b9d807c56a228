"""Guarantees are lent and taken back, and priority does not fight them for ever. Victims are re-created at once."""

import pytest

from tests.engine.builders import node, pod, queue
from tests.engine.sharing import is_at_rest, returning


def singles(name, count, **fields):
    return [pod(f"{name}{number}", queue=name, **fields) for number in range(count)]


def test_case_18_one_borrower_goes():
    world = returning(node("n", 8), queue("a", guaranteed=3), queue("b", guaranteed=5), *singles("a", 4))
    world.put(*singles("b", 1)).run().submit("more", 4, queue="b").run()
    assert (len(world.evicted), world.bound("more")) == (1, 4)
    assert any("guarantee of queue b" in event.message for _, event in world.events)
    assert is_at_rest(world)


def test_case_19_priority_means_nothing_across_queues():
    world = returning(node("n", 6), queue("a", guaranteed=3), queue("b", guaranteed=3), queue("c"))
    world.put(*singles("a", 5, priority=100), *singles("c", 1, priority=1)).run()
    assert world.submit("more", 1, queue="a", priority=100).run().evicted == []
    assert is_at_rest(world)


def test_case_20_a_guarantee_is_reclaimed_across_the_tree():
    world = returning(node("n", 10))
    for org in "ab":
        world.put(queue(org, "root", 5), queue(f"{org}-team", org, 5))
    world.put(queue("root", guaranteed=10, limit=10), *singles("a-team", 10)).run()
    world.submit("half", 5, queue="b-team").run()
    assert (len(world.evicted), world.bound("half")) == (5, 5)
    assert is_at_rest(world)


def test_case_34_evictions_stop_where_priority_and_reclaim_would_take_turns():
    world = returning(node("large", 3), node("small", 1), queue("a", guaranteed=2), queue("b", guaranteed=2))
    for name, cpu, priority in (("a-urgent", 3, 9), ("b-plain", 2, 0), ("b-urgent", 3, 9), ("a-plain", 2, 0)):
        world.put(pod(name, cpu=cpu, priority=priority, queue=name[0])).run()
    assert len(world.evicted) <= 3
    assert is_at_rest(world)


def test_case_35_a_team_reclaims_from_its_sibling_what_that_reclaimed_from_outside():
    world = returning(node("n", 2), queue("org", guaranteed=2), queue("a", "org", 1), queue("b", "org"))
    world.put(pod("outsider", cpu=2)).run().put(pod("b", cpu=2, queue="b")).run().put(pod("a", queue="a")).run()
    assert (world.evicted, world.bound("a")) == (["outsider", "b"], 1)
    assert is_at_rest(world)


def test_case_36_an_urgent_gang_displaces_a_covered_one_when_nobody_is_owed():
    world = returning(node("n", 20), queue("a", guaranteed=10), queue("b", guaranteed=10))
    for name, cpu, priority in (("b-urgent", 12, 9), ("a-plain", 9, 0), ("a-urgent", 12, 9)):
        world.put(pod(name, cpu=cpu, priority=priority, queue=name[0])).run()
    assert (world.evicted, world.bound("a-urgent")) == (["b-urgent", "a-plain"], 1)
    assert is_at_rest(world)


def test_case_37_a_guarantee_of_gpus_is_reclaimed_once_from_a_guarantee_of_cpus():
    world = returning(node("n", 4, gpu=4), queue("a", guaranteed=4), queue("b", guaranteed={"gpu": 4}))
    world.put(pod("a", cpu=4, gpu=4, queue="a")).run().put(pod("b", cpu=4, gpu=4, queue="b")).run()
    assert world.evicted == ["a"]
    assert is_at_rest(world)


def test_case_38_a_borrower_of_cpus_goes_for_a_guarantee_of_gpus():
    world = returning(node("n", 4, gpu=4), *(queue(name, guaranteed={"gpu": 2}) for name in "ab"))
    world.put(pod("a", cpu=4, queue="a")).run().put(pod("b", gpu=2, queue="b")).run()
    assert (world.evicted, world.bound("b")) == (["a"], 1)
    assert is_at_rest(world)


def test_a_gang_reclaims_at_every_level_at_once():
    tree = [queue("org", guaranteed=3), queue("unit", "org", 3), queue("team", "unit", 3)]
    world = returning(node("n", 3), *tree, queue("sibling", "unit"), queue("cousin", "org"))
    world.put(*singles("sibling", 1), *singles("cousin", 1), pod("outsider")).run()
    assert (len(world.submit("owed", 3, queue="team").run().evicted), world.bound("owed")) == (3, 3)
    assert is_at_rest(world)


def test_a_gang_reclaims_once_its_own_queue_has_shrunk():
    world = returning(node("a", 1), pod("own", queue="q"), queue("q", guaranteed=2)).run()
    world.put(node("b", 2), pod("borrower", cpu=2)).run().submit("more", 1, cpu=2, queue="q").run()
    assert world.evicted == []
    assert world.remove("own").run(0).evicted == ["borrower"]


def test_a_gang_reclaims_once_the_gang_in_its_way_is_no_longer_covered():
    world = returning(node("a", 2), *(queue(name, guaranteed=2) for name in "ab"), pod("plain", cpu=2, queue="a")).run()
    world.put(node("b", 1)).submit("owed", 1, cpu=2, queue="b").run()
    assert world.evicted == []
    assert world.put(pod("urgent", queue="a", priority=9)).run(0).evicted == ["plain"]


def test_a_borrowers_reservation_yields_to_a_gang_within_its_guarantee():
    world = returning(node("n", 4), queue("owed", guaranteed=2), queue("other"), pod("old", cpu=2), reserve_after=1)
    world.run().submit("big", 4).run(5).submit("borrower", 1, queue="other").run()
    assert (world.reservation("big") is not None, world.reason("borrower")) == (True, "BehindReservation")
    assert (world.submit("owed", 2, queue="owed").run().bound("owed"), world.evicted) == (2, [])


@pytest.mark.parametrize("promised", [{"cpu": 2}, {"cpu": 2, "gpu": 4}])
def test_a_gang_that_its_team_covers_is_safe_though_it_does_not_fit_its_orgs_guarantee(promised):
    """Otherwise each org's plain gang reclaims from the other's team, which reclaims from its own org's plain gang."""
    world = returning(node("n", 4, gpu=4))
    for org in "ab":
        world.put(queue(org, guaranteed=promised), queue(f"{org}-team", org, {"gpu": 1}), queue(f"{org}-rest", org))
        world.put(pod(f"{org}-plain", cpu=2, gpu=4, queue=f"{org}-rest", grace=1)).run(5)
        world.put(pod(f"{org}-team", cpu=3, gpu=1, queue=f"{org}-team", grace=1)).run(5)
    assert (world.evicted, world.bound("a-team")) == (["a-plain"], 1)
    assert is_at_rest(world)


def test_a_borrowers_reservation_yields_to_a_team_within_its_guarantee_whose_org_is_not():
    world = returning(node("n", 4), queue("org", guaranteed=1), queue("team", "org", 1), queue("rest", "org"))
    world.put(pod("sibling", cpu=2, queue="rest")).run().submit("big", 4).run(301)
    assert world.reservation("big") is not None
    assert (world.submit("owed", 1, queue="team").run().bound("owed"), world.evicted) == (1, [])


def test_a_reservation_does_not_go_round_between_priority_and_guarantees():
    world = returning(node("n", 4), queue("a", guaranteed=2), queue("b", guaranteed=2), reserve_after=1)
    world.put(pod("theirs", cpu=4, node="n", scheduler="other"))
    for name in "ab":
        world.submit(f"{name}-plain", 2, queue=name).submit(f"{name}-urgent", 3, queue=name, priority=9)
    assert len(world.run(5).state.starving) == 1
    assert is_at_rest(world)
