"""A far-off start idles nothing, and starves nobody."""

from gangsched.engine.capacity.horizon import HORIZON
from gangsched.model.times import format_time
from tests.engine.builders import node, pod, queue
from tests.engine.world import START, World

DAY = 86400
TEN_YEARS = 3650 * DAY


def behind_a_tiny_pod(runtime):
    world = World(node("a"), node("b"), queue("ours"), queue("theirs"))
    world.put(pod("tiny", cpu=0.1, runtime=runtime, queue="theirs")).run()
    return world.submit("whole", 2, cpu=8, queue="theirs").run(400)


def test_others_run_while_a_gang_waits_for_a_pod_that_declares_ten_years():
    """Field case 72."""
    world = behind_a_tiny_pod(TEN_YEARS)
    for number in range(3):
        assert world.submit(f"other{number}", 2, cpu=4, queue="ours").run().bound(f"other{number}") == 2
        world.run(300 * DAY).finish(f"other{number}").run(DAY)
    assert (world.reservation("whole"), world.report("whole").estimated_start) == (None, None)
    assert f"reserves nothing until {format_time(START + TEN_YEARS - HORIZON)}" in world.report("whole").message
    assert world.is_quiet(DAY)
    assert world.finish("tiny").run().bound("whole") == 2


def test_the_gang_that_waits_for_it_keeps_no_other_from_reserving():
    world = behind_a_tiny_pod(TEN_YEARS).submit("first", 2, cpu=5, runtime=1000, queue="ours").run()
    assert world.submit("next", 2, cpu=5, queue="ours").run(301).reservation("next").start


def test_it_reserves_and_is_promised_its_start_once_that_is_near():
    world = behind_a_tiny_pod(HORIZON + DAY).run(DAY - 500)
    assert world.reservation("whole") is None
    world.restart()
    assert world.run(200).report("whole").estimated_start == START + HORIZON + DAY
    assert world.put(pod("late", queue="ours")).run().reason("late") == "BehindReservation"


def test_a_run_time_that_is_edited_to_ten_years_releases_the_room():
    world = World(node("a"), reserve_after=0).submit("tiny", 1, group={"runtime": 100}).run()
    world.put(pod("whole", cpu=8)).run().put(pod("other")).run()
    assert not world.bound("other")
    group = world.group("tiny")
    world.change(group, settings=type(group.settings)(1, runtime=TEN_YEARS))
    assert world.run().bound("other") == 1


def test_a_stream_of_runs_longer_than_the_horizon_does_not_starve_it():
    world, days = World(*(node(f"n{n}", 1) for n in range(6))), 30
    for day in range(0, 3 * days, 5):
        world.run().put(pod(f"s{day}", runtime=days * DAY)).run()
        if day == 0:
            world.submit("whole", 6)
        for name, _ in world.binds:
            if (each := world.pod(name)).bound_at + days * DAY <= world.now + 5 * DAY and name.startswith("s"):
                world.change(each, phase="Succeeded")
        if world.run(5 * DAY).bound("whole"):
            break
    assert world.bound("whole") == 6
    assert world.now <= START + 2 * days * DAY
