"""Queue a is guaranteed the whole cluster. A tenant of queue b got there first."""

import pytest

from gangsched.model.context import Namespace, PriorityClass, PriorityQuota
from gangsched.model.selectors import Requirement
from tests.engine.builders import amounts, node, pod, queue
from tests.engine.world import World

WEEK, LARGEST = 7 * 86400, 2**31 - 1


def shared(nodes=2, a=None, b=None):
    queues = queue("a", guaranteed=nodes, times=tuple((a or {}).items())), queue("b", times=tuple((b or {}).items()))
    return World(*(node(f"n{n}", 1) for n in range(nodes)), *queues)


def claim(world, size=2):
    return world.submit("a", size, queue="a")


def told(world, gang, reason):
    return [event.message for name, event in world.events if gang in name and event.reason == reason]


@pytest.mark.parametrize("trusted", [False, True])
def test_case_68_a_system_class_protects_only_in_trusted_namespaces(trusted):
    world = shared().put(Namespace("default", {"gangsched.io/system-pods": "true"} if trusted else {}))
    claim(world.submit("b", 2, queue="b", system=True, priority=2 * 10**9).run()).run(1)
    assert (world.bound("a"), len(told(world, "b", "PriorityIgnored"))) == ((0, 0) if trusted else (2, 1))
    assert ("system" in world.report("a").message) == trusted
    assert world.put(Namespace("default", {})).run(1).bound("a") == 2


def test_an_untrusted_system_class_evicts_no_colleague():
    world = World(node("n", 1), pod("first")).run().put(pod("rude", system=True, priority=2 * 10**9)).run(1)
    assert world.evicted == []


def test_a_pod_groups_class_does_not_get_past_a_resource_quota():
    quota = PriorityQuota("default", "few", (Requirement("PriorityClass", "In", ("high",)),))
    world = World(node("n", 1), PriorityClass("high", 100), quota, pod("first")).run()
    world.submit("g", 1, group={"priority_class": "high"}).run(1)
    assert (world.evicted, "ResourceQuota few" in told(world, "g", "PriorityIgnored")[0]) == ([], True)
    assert world.remove(quota).run(1).evicted == ["first"]


def test_case_69_a_budget_delays_a_reclaim_by_the_grace_period_and_both_are_told():
    world = shared().submit("b", 2, queue="b", labels={"x": "y"}).run().protect("keep", 2, x="y")
    assert (claim(world).run(599).evicted, "disruption budget keep" in world.report("a").message) == ([], True)
    [warning] = told(world, "b", "PreemptionPending")
    assert "disruption budget keep" in warning
    assert world.run(2).bound("a") == 2


def test_a_budget_holds_while_another_plan_exists_and_always_against_priority():
    world = shared().put(pod("kept", queue="b", labels={"x": "y"})).run(1).put(pod("other", queue="b", grace=500)).run()
    claim(world.protect("keep", 1, x="y"), 1).run(501)
    assert (world.bound("a"), world.evicted) == (1, ["other"])
    assert world.put(pod("urgent", queue="b", priority=9)).run(WEEK).evicted == ["other"]


def test_a_budget_that_appears_after_the_plan_is_overridden_too():
    world = shared().submit("b", 2, queue="b", labels={"x": "y"}).run()
    world.manual = True
    claim(world).run().protect("late", 2, x="y").manual = False
    world.on_step(world.pending)
    assert (world.run(599).bound("a"), world.run(2).bound("a")) == (0, 2)


@pytest.mark.parametrize("by_suspension", [False, True])
def test_case_70_a_victim_gets_at_most_its_queues_grace_period(by_suspension):
    world = shared()
    (world.submit_job if by_suspension else world.submit)("b", 2, queue="b", grace=WEEK).run()
    assert "10m" in told(world, "b", "GracePeriodLimited")[0]
    assert (claim(world).run(599).bound("a"), world.run(2).bound("a")) == (0, 2)


@pytest.mark.parametrize(("scheduler", "waits", "evicted"), [("gangsched", 600, []), ("other", 0, ["quick"])])
def test_case_70_a_pod_that_terminates_for_a_week_is_not_waited_for(scheduler, waits, evicted):
    world = shared().put(pod("slow", queue="b", scheduler=scheduler, node="n0"), pod("quick", queue="b")).run()
    claim(world.change("slow", deleted=world.now + WEEK), 1).run(waits + 1)
    assert (world.bound("a"), world.evicted) == (1, evicted)


@pytest.mark.parametrize("order", [1, -1])
def test_of_equal_victims_the_one_that_leaves_sooner_goes(order):
    world = shared()
    for name, grace in [("slow", 50), ("quick", 10)][::order]:
        world.put(pod(name, queue="b", grace=grace)).run(1)
    assert claim(world, 1).run(11).evicted == ["quick"]


@pytest.mark.parametrize("held_for", ["a lost member", "refused binds", "members to come"])
def test_case_71_reserved_room_is_taken_and_nobody_is_evicted_for_it(held_for):
    world, settings = shared(), {"queue": "b", "timeout": LARGEST}
    if held_for == "members to come":
        world.submit("b", 1, group=settings | {"min_resources": amounts(2)}).run()
    elif held_for == "refused binds":
        world.refuse.add("b-1")
        world.submit("b", 2, group=settings).run(9000)
    else:
        world.submit("b", 2, group=settings).run().remove("b-1").run()
    assert world.put(pod("peer", queue="b")).run(10).bound("peer") == 0
    assert (claim(world, 1).run().bound("a"), world.evicted, len(told(world, "b", "ReservationTaken"))) == (1, [], 1)


def test_room_that_a_guarantee_covers_is_not_taken():
    world = World(node("n", 2), queue("a", guaranteed=1), queue("b", guaranteed=2))
    world.submit("b", 2, queue="b").run().remove("b-1")
    assert (claim(world, 1).run(59).bound("a"), world.run(2).bound("a")) == (0, 1)


def test_a_gang_whose_binds_never_finish_can_be_evicted():
    world = shared()
    world.refuse.add("b-1")
    assert claim(world.submit("b", 2, group={"queue": "b", "timeout": LARGEST}).run(20)).run(1).bound("a") == 2


def test_case_77_a_gang_whose_binds_are_refused_evicts_nobody():
    world = World(node("n", 1), pod("low")).run()
    world.refuse.add("urgent")
    assert (world.put(pod("urgent", priority=9)).run(86400).evicted, world.reason("urgent")) == ([], "BindFailed")
    world.refuse.clear()
    assert world.run(301).bound("urgent") == 1


@pytest.mark.parametrize("guaranteed", [0, 1])
def test_case_78_a_more_urgent_gang_takes_over_the_room_that_is_being_freed(guaranteed):
    world = World(node("n", 1), queue("default", guaranteed=guaranteed), pod("l", grace=30)).run()
    world.put(pod("m", priority=1)).run(10).put(pod("h", priority=2)).run(21)
    assert (world.binds, world.evicted) == ([("l", "n"), ("h", "n")], ["l"])


def test_a_lender_waits_for_reclaim_after_and_says_so():
    world = claim(shared(a={"reclaim_after": 900}).submit("b", 2, queue="b").run()).run(899)
    assert (world.evicted, "reclaimAfterSeconds" in world.report("a").message) == ([], True)
    assert world.run(2).bound("a") == 2


@pytest.mark.parametrize("preemptor", [{"queue": "a"}, {"queue": "b", "priority": 9}])
def test_a_young_gang_is_spared_and_newer_ones_do_not_put_the_plan_off(preemptor):
    world = shared(b={"min_runtime": 100}).put(pod("young", queue="b")).run(40).submit("a", 2, **preemptor).run(1)
    assert "minRuntimeSeconds of queue b" in world.report("a").message
    assert (world.put(pod("newer", queue="b")).run(58).evicted, world.bound("newer")) == ([], 0)
    assert world.run(2).bound("a") == 2


def test_no_plan_counts_on_the_room_of_a_lost_member_that_it_could_not_take():
    world = World(node("n", 3), pod("low")).submit("restarting", 2, priority=9).run()
    world.change("restarting-0", deleted=world.now + 30).submit("wide", 2, priority=5).run(89)
    assert world.evicted == []
