"""Reserved room does not idle where nobody declares a run time, and the reserver still starts."""

import random

import pytest

from gangsched.model.events import HistoryRestored
from gangsched.model.history import PastRun
from gangsched.model.pods import Pod
from tests.engine.builders import amounts, node, on_nodes, pod, queue
from tests.engine.world import START, World

HOUR = 3600


def cluster(count, cpu=1, **policy):
    return World(*(node(f"n{n}", cpu) for n in range(count)), **{"reserve_after": 0, **policy})


def remember(world, *seconds, cpu=1, queue="default", user=""):
    asked = amounts(cpu, pods=1)
    runs = (PastRun(world.now - 100 + n, each, asked, queue, "default", user) for n, each in enumerate(seconds))
    world.engine.handle(HistoryRestored(tuple(runs)))
    return world


def blocked_for(seconds, count=2, **policy):
    """One node has been busy for so long, and a gang that needs all of them has reserved."""
    return cluster(count, **policy).put(pod("blocker")).run(seconds).submit("big", count).run()


def test_without_history_a_gang_enters_once_a_blocker_has_run_for_an_hour():
    world = blocked_for(600).put(pod("small")).run(2990)
    assert (world.reason("small"), "from 2027-01-15T09:00:00Z" in world.report("small").message) == (
        "BehindReservation",
        True,
    )
    assert world.run(20).bound("small") == 1
    assert "no deadline" in world.condition("big", "Reserved").message


def test_the_gap_also_opens_reserved_quota_to_a_gang_in_stages():
    world = cluster(3).put(queue("lab", limit={"cpu": 2}), pod("blocker", queue="lab")).run(600)
    world.submit("big", 2, queue="lab").run()
    world.submit("driver", 1, group={"min_resources": amounts(1)}, cpu=0.5, queue="lab").run(2990)
    assert (world.reason("driver"), world.run(20).bound("driver")) == ("QuotaExceeded", 1)


def test_the_guess_is_the_80th_percentile_of_at_least_five_runs():
    assert remember(blocked_for(350), 10, 10, 10, 10).put(pod("small")).run().bound("small") == 0
    world = remember(blocked_for(350), 100, 200, 300, 400, 9000).put(pod("small")).run(45)
    assert (world.bound("small"), world.run(10).bound("small")) == (0, 1)


def test_a_class_is_a_users_then_a_queues_then_the_clusters():
    world = blocked_for(100, count=4).put(queue("slow"), queue("new"))
    remember(remember(remember(world, *[5000] * 5, queue="slow"), *[20] * 5, queue="slow", user="ann"), *[10] * 40)
    world.put(pod("bob", queue="slow", user="bob"), pod("ann", queue="slow", user="ann"), pod("new", queue="new")).run()
    assert [world.bound(each) for each in ("bob", "ann", "new")] == [0, 1, 1]


def test_a_waiting_gang_profits_from_runs_that_end_meanwhile():
    world = cluster(2).put(node("side", 1, labels={"pool": "side"}), pod("blocker"), pod("hog")).run(600)
    world.finish("hog").submit("big", 3).run().put(pod("small")).run()
    assert (world.bound("small"), remember(world, *[60] * 5).run().bound("small")) == (0, 1)


def test_only_runs_that_end_by_themselves_are_remembered():
    world = cluster(1).put(pod("done")).run(50).finish("done").put(pod("victim")).run(70)
    world.put(pod("urgent", priority=1)).run(5).put(pod("service", finite=False)).finish("urgent").run(9).remove(
        "service"
    ).run()
    assert [round(each.seconds) for each in world.state.history.export()] == [50, 5]


def test_behind_a_reservation_the_shortest_guess_goes_first():
    world = cluster(2, cpu=2).put(pod("blocker", cpu=2)).run(1000).submit("big", 2, cpu=2).run()
    remember(remember(world, *[500] * 5, cpu=2), *[50] * 5, cpu=1.5)
    world.put(pod("long", cpu=2), pod("short", cpu=1.5, created=world.now + 1)).run()
    assert (world.bound("long"), world.bound("short")) == (0, 1)


def test_a_guess_never_enters_before_a_promised_start_and_a_wrong_one_evicts_nobody():
    world = remember(cluster(2), *[10] * 5).put(pod("blocker", runtime=9000)).run().submit("big", 2).run()
    assert world.put(pod("small")).run(5000).bound("small") == 0
    world = remember(blocked_for(100), *[10] * 5).put(pod("small")).run().finish("blocker").run(9 * HOUR)
    assert (world.bound("small"), world.evicted) == (1, [])


def test_a_declared_run_time_enters_the_gap_and_is_evicted_if_it_overruns():
    world = blocked_for(1000).put(pod("long", runtime=5000), pod("brief", runtime=900)).run(100)
    assert (world.bound("long"), world.bound("brief")) == (0, 1)
    assert world.finish("blocker").run(790).evicted == []
    assert world.run(20).evicted == ["brief"]


def test_a_surplus_member_enters_once_what_is_left_of_its_gangs_run_is_within_the_gap():
    world = cluster(2).put(node("far", labels={"pool": "far"}), pod("blocker", node="n0"))
    world.put(node("n1", labels={"pool": "near"}), node("n0", labels={"pool": "near"}))
    world.submit("elastic", 1, runtime=HOUR, nodes=on_nodes(pool="far")).run(1)
    world.submit("big", 2, cpu=8, nodes=on_nodes(pool="near")).run(1)
    world.put(pod("extra", "elastic", runtime=HOUR, nodes=on_nodes(pool="near"))).run(HOUR / 2 - 10)
    assert (world.bound("elastic"), world.run(20).bound("elastic")) == (1, 2)


def test_a_service_takes_reserved_room_after_an_hour_in_which_no_blocker_ended():
    world = cluster(3).put(pod("a"), pod("b")).run(5 * HOUR).submit("big", 3).run().put(pod("web", finite=False))
    assert world.run(3000).finish("a").run(3500).bound("web") == 0
    assert (world.run(200).bound("web"), world.reservation("big")) == (1, None)


def test_the_nodes_whose_blockers_guesses_add_up_to_least_are_reserved():
    world = cluster(3, cpu=3)
    for name, count, ago in (("n0", 1, 900), ("n1", 3, 100), ("n2", 2, 200)):
        world.put(*(pod(f"{name}-{n}", node=name, bound_at=START - ago) for n in range(count)))
    assert list(world.submit("big", 1, cpu=3).run().reservation("big").amounts) == ["n1"]


def test_guesses_cause_no_writes_as_time_passes():
    assert blocked_for(60).submit("other", 2).run(HOUR).is_quiet(30 * 24 * HOUR)


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize("past", [None, 0.1, 1, 3, 5, 7])
def test_a_large_job_gets_through_a_stream_whatever_the_history_and_the_scale(scale, past):
    world = World(node("n", 96), reserve_after=5 * scale)
    remember(world, *([past * scale] * 50 if past else ()), cpu=10)
    lengths = {f"pre{n}": (3 + 1.3 * n) * scale for n in range(10)} | {f"post{n:02}": 11.7 * scale for n in range(40)}
    arrivals = {0: [pod(each, cpu=10) for each in lengths if "pre" in each], 11: [pod("middle", cpu=50)]}
    arrivals[22], starts = [pod(each, cpu=10) for each in lengths if "post" in each], {}
    for tick in range(160):
        for name in [name for name, at in starts.items() if name in lengths and at + lengths[name] <= world.now + 1e-4]:
            world.finish(name)
            del lengths[name]
        now = world.now
        world.put(*arrivals.get(tick, ())).run(0.1 * scale)
        starts |= {name: now for name, _ in world.binds if name not in starts}
    assert world.bound("middle") == 1


@pytest.mark.parametrize("seed", range(12))
def test_the_gap_closes_under_any_stream(seed):
    rng, ends = random.Random(seed), {}
    world = cluster(3, cpu=4, reserve_after=60)
    for tick in range(400):
        if tick == 40:
            world.submit("big", 3, cpu=4)
        if sum(not each.node for each in world.all(Pod)) < 6:
            world.put(pod(f"p{tick}", cpu=rng.choice([1, 1, 2, 4])))
        for name, _ in world.run(20).binds:
            ends.setdefault(name, tick + rng.choice([1, 1, 1, 3, 30]))
        if world.bound("big"):
            return
        world.remove(*(name for name, at in ends.items() if at == tick))
    pytest.fail("it has starved")


def test_an_interruptible_gang_runs_in_any_reserved_room_until_the_reserver_can_start():
    for declared in (None, 9000):
        world = cluster(2).put(pod("blocker", runtime=declared)).run().submit("big", 2).run()
        world.recreates = "when gone"
        assert world.submit("filler", 1, group={"interruptible": True}).run(600).bound("filler") == 1
        assert (world.evicted, world.reservation("big").start) == ([], declared and START + declared)
        since = world.report("filler").queued_since
        assert (world.finish("blocker").run(1).bound("big"), world.evicted) == (2, ["filler-0"])
        assert (world.report("filler").queued_since, world.finish("big").run().bound("filler")) == (since, 1)


def test_an_interruptible_gang_that_needed_no_such_right_is_like_any_other():
    world = cluster(2).put(pod("first", interruptible=True)).run().submit("big", 2).run(9 * HOUR)
    assert world.evicted == []


def test_nobody_enters_as_interruptible_where_it_could_not_be_evicted():
    assert blocked_for(1, preemption="disabled").put(pod("filler", interruptible=True)).run(60).bound("filler") == 0


def test_an_interruptible_gang_still_yields_after_a_restart():
    world = blocked_for(1).put(pod("filler", interruptible=True)).run(5)
    world.restart()
    assert world.run(5).finish("blocker").run(1).bound("big") == 2
