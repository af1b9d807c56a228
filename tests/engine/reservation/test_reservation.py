"""Reserving for a starving gang, backfill, and the status of each gang."""

import pytest

from gangsched.model.shapes import Port
from tests.engine.builders import controller, group, job, node, on_nodes, pod, queue, term
from tests.engine.world import START, World


def cluster(count, **policy):
    return World(*(node(f"n{n}", 1) for n in range(count)), **{"reserve_after": 0, "preemption": "disabled", **policy})


def test_a_gang_reserves_only_once_it_is_old_enough():
    world = cluster(2, reserve_after=300).put(pod("a")).run().submit("big", 2).run(299)
    assert world.reservation("big") is None
    assert world.put(pod("early")).run(2).bound("early") == 1
    world.finish("early").put(pod("late")).run()
    assert (world.reason("late"), world.condition("big", "Reserved").reason) == ("BehindReservation", "Starving")
    assert "default/big" in world.report("late").message
    assert "Pod/a" in world.condition("big", "Reserved").message
    assert (world.report("big").estimated_start, world.finish("a").run().bound("big")) == (None, 2)


def test_with_an_unknown_start_others_take_only_what_is_free_beyond_the_amount():
    world = World(node("a", 8), node("b", 8), pod("x", cpu=8, node="b"), reserve_after=0).submit("big", 2, cpu=5).run()
    world.put(pod("three", cpu=3)).run().put(pod("one", runtime=1)).run()
    assert (world.bound("three"), world.reason("one")) == (1, "BehindReservation")


def test_with_a_known_start_others_take_what_will_be_spare_then():
    world = World(node("n", 10), reserve_after=0).put(pod("x", cpu=6, runtime=100)).run().put(pod("big", cpu=7)).run()
    world.put(pod("three", cpu=3)).run().put(pod("one")).run()
    assert (world.bound("three"), world.reason("one")) == (1, "BehindReservation")


def test_a_pod_that_begins_to_leave_adds_to_what_will_be_spare_also_for_a_surplus_member():
    world = World(node("n", 10), pod("rival", cpu=2, scheduler="other", node="n", finite=False), reserve_after=0)
    world.put(pod("x", cpu=5, runtime=100)).submit("elastic", 1, finite=False).run().put(pod("big", cpu=7)).run()
    assert world.put(pod("elastic-1", "elastic", finite=False)).run(5).bound("elastic") == 1
    assert world.change("rival", deleted=world.now + 30).run().bound("elastic") == 2


def test_a_reservation_that_stays_promises_no_start_before_the_pods_that_it_repels_have_ended():
    world = World(node("n", 4), reserve_after=0).put(pod("x", cpu=2, runtime=100)).run()
    world.put(pod("big", cpu=3, anti_affinity=(term(app="noisy"),))).run()
    assert world.report("big").estimated_start == START + 100
    world.put(pod("noisy", node="n", scheduler="other", labels={"app": "noisy"})).run(5)
    assert world.report("big").estimated_start is None


def test_backfill_needs_run_time_and_grace_to_end_before_the_start():
    world = cluster(4).put(pod("a", runtime=3600)).run().submit("big", 4).run()
    world.put(pod("long", runtime=3601), pod("slow-to-stop", runtime=3590, grace=30), pod("silent")).run()
    world.put(pod("short", runtime=3500), pod("by-deadline", deadline=600)).run()
    assert sorted(name for name, _ in world.binds) == ["a", "by-deadline", "short"]
    assert "at most 59m" in world.report("long").message
    assert world.report("big").estimated_start == START + 3600


def test_a_jobs_deadline_is_its_run_time():
    owner = job("j", deadline=500)
    world = cluster(1).put(owner, pod("a", controller=controller(owner))).run().put(pod("b")).run()
    assert world.report("b").estimated_start == START + 500


def test_behind_a_reservation_the_shortest_go_first_but_the_oldest_reserves_next():
    world = cluster(3).put(pod("a", runtime=1000), pod("b", runtime=10)).run().put(pod("c", runtime=1000)).run()
    world.submit("big", 3, runtime=50).run().put(pod("older", runtime=900)).run().put(pod("shorter", runtime=100)).run()
    assert (world.finish("b").run().bound("shorter"), world.bound("older")) == (1, 0)
    world.put(pod("shortest", cpu=1, runtime=9999)).finish("a").finish("c").finish("shorter").change(
        "older", gated=False
    )
    assert world.run().bound("big") == 3
    assert [key.name for key in world.state.starving] == ["Pod/older"]


def test_busy_nodes_are_reserved_before_free_ones():
    world = cluster(4).submit("a", 2, runtime=100).run().submit("big", 3).run()
    assert (world.put(pod("forever")).run().put(pod("another")).run().bound("forever"), world.bound("another")) == (
        1,
        0,
    )


@pytest.mark.parametrize(("size", "blocker"), [(3, {}), (2, {"finite": False})])
def test_a_gang_that_can_never_fit_reserves_nothing(size, blocker):
    world = cluster(2).put(pod("a", **blocker)).run().submit("big", size).run(3600)
    assert (world.reservation("big"), world.put(pod("small")).run().bound("small")) == (None, 1)


def test_case_44_pods_that_outlive_their_group_are_not_expected_to_end():
    world = cluster(2).submit("tf", 1).run().submit("big", 2).run()
    assert world.reservation("big")
    assert world.remove(world.group("tf")).run().reservation("big") is None


def test_a_blocker_that_overruns_makes_the_start_unknown():
    world = cluster(2).put(pod("a", runtime=100)).run().submit("big", 2).run(159)
    assert world.report("big").estimated_start == START + 100
    assert (world.run(2).report("big").estimated_start, world.reservation("big").start) == (None, None)


def test_a_reservation_yields_to_higher_priority_in_its_queue():
    world = cluster(2).put(pod("a")).run().submit("big", 2).run().put(pod("urgent", priority=1)).run()
    assert world.bound("urgent") == 1
    world.submit("urgent-big", 2, priority=1).run()
    assert [key.name for key in world.state.starving] == ["urgent-big"]


def test_an_unknown_start_moves_only_to_where_less_is_guessed_to_be_left():
    small = [pod(f"{name}{n}", cpu=1, node=name) for name in "ab" for n in range(4)]
    world = World(node("a", 4), node("b", 4), *small, pod("big", cpu=4), reserve_after=0).run()

    def reserved():
        return list(next(iter(world.run().state.starving.values())).amounts)

    world.finish("a0").run().finish("b0")
    assert reserved() == ["a"]
    world.finish("b1")
    assert reserved() == ["b"]


def test_pools_reserve_side_by_side_and_cannot_starve_a_gang_that_needs_both():
    world = World(node("a", 1, labels={"pool": "a"}), node("b", 1, labels={"pool": "b"}), reserve_after=0)
    for number in range(3):
        world.put(*(pod(f"{pool}{number}", nodes=on_nodes(pool=pool)) for pool in "ab")).run()
        if number == 1:
            assert len(world.state.starving) == 2
            world.submit("both", 2).run()
    for name in ("a0", "b0", "a1", "b1"):
        world.finish(name).run()
    assert world.bound("both") == 2


@pytest.mark.parametrize(
    "constraint", [{"ports": (Port(80),)}, {"anti_affinity": (term(app="x"),), "labels": {"app": "x"}}]
)
def test_ports_and_anti_affinity_are_reserved_too(constraint):
    world = (
        World(node("a"), node("b"), reserve_after=0)
        .put(pod("first", **constraint))
        .run()
        .submit("big", 2, **constraint)
        .run()
    )
    assert world.put(pod("next", **constraint), pod("plain")).run().reason("next") == "BehindReservation"
    assert (world.bound("plain"), world.finish("first").run().bound("big")) == (1, 2)


def test_a_replacement_reserves_at_once():
    world = World(node("a", 2), node("b", 2), node("c", 2)).submit("g", 2, cpu=2).run().put(pod("x"), pod("y")).run()
    world.remove(world.node("b"), "g-1").put(pod("g-2", "g", cpu=2)).run().finish("x").put(pod("z")).run()
    assert (world.reason("z"), world.finish("y").run().bound("g")) == ("BehindReservation", 2)


def test_every_gang_in_line_gets_an_estimated_start_until_one_cannot_be_known():
    world = cluster(2, reserve_after=300).submit("a", 2, runtime=1000).run()
    for name, runtime in (("b", 500), ("c", None), ("d", 10)):
        world.submit(name, 2, runtime=runtime).run()
    assert [world.run(2).report(name).estimated_start for name in "bcd"] == [START + 1000, START + 1500, None]
    assert world.run(400).is_quiet(500)


def test_a_restart_keeps_the_line():
    world = cluster(2, reserve_after=100).put(pod("a")).run().submit("z-first", 2).run(50).submit("a-second", 2).run(60)
    world.remove("z-first-0").put(pod("z-first-2", "z-first")).run().restart()
    assert world.put(pod("small")).run().reservation("z-first")
    assert (world.bound("small"), world.finish("a").run().bound("z-first")) == (0, 2)


def test_an_incomplete_gang_gives_its_reservation_up():
    world = cluster(2).put(pod("a"), group("big", 2), pod("x", "big"), pod("y", "big")).run().put(pod("small")).run()
    assert world.remove("y").run().bound("small") == 1


def test_an_estimate_is_withdrawn_when_a_blocker_overruns_though_nothing_is_reserved():
    world = cluster(1, reserve_after=86400).put(pod("a", runtime=100)).run().put(pod("b")).run(159)
    assert world.report("b").estimated_start == START + 100
    assert world.run(2).report("b").estimated_start is None


def test_after_a_restart_no_other_queue_takes_the_room_that_was_reserved():
    world = cluster(2, reserve_after=100).put(queue("x"), queue("y"), pod("a", queue="x")).run()
    world.submit("big", 2, queue="x").run(101).put(pod("small", queue="y")).run().restart()
    assert (world.run().bound("small"), world.finish("a").run().bound("big")) == (0, 2)


def test_a_gang_to_which_a_reservation_yields_is_not_expected_to_start_after_the_reserver():
    world = World(node("a"), preemption="dry-run").submit("resident", 1, cpu=8, group={"runtime": 3000}).run(2)
    world.submit("old", 1, cpu=8, group={"runtime": 7200}).run(400).submit("urgent", 1, cpu=8, priority=9).run(5)
    assert world.report("urgent").estimated_start == world.reservation("old").start
