"""Priority within a queue: a full plan first, and no needless victim."""

from itertools import pairwise
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from gangsched.engine.decide import decide
from gangsched.fake_cluster import identity
from gangsched.model.commands import ResumeWorkload
from gangsched.model.context import PriorityClass
from gangsched.model.events import TimePassed
from gangsched.model.nodes import CORDON
from gangsched.model.workloads import Workload
from tests.engine.builders import group, node, on_nodes, pod, queue, term
from tests.engine.sharing import is_at_rest, returning
from tests.engine.world import World


def evicted(world):
    return sorted(world.evicted)


def test_case_14_a_victim_gang_goes_whole():
    world = World(node("n", 5)).submit("low", 3, priority=1).run().submit("high", 3, priority=100).run()
    assert (sorted(world.evicted), world.bound("high")) == (["low-0", "low-1", "low-2"], 3)
    assert "default/high" in world.condition("low", "Preempted").message
    assert is_at_rest(world)


def test_case_15_nobody_goes_until_that_helps_and_then_the_room_is_kept():
    world = World(*(node(f"n{n}", 1, labels={"pool": "ab"[n % 2]}) for n in range(4)))
    world.put(*(pod(f"low{n}", grace=120) for n in range(4))).run()
    world.submit("high", 3, priority=100, nodes=on_nodes(pool="a")).run(600)
    assert (world.evicted, world.reason("high")) == ([], "ExceedsCluster")
    world.change(world.group("high"), settings=type(world.group("high").settings)(2)).run()
    world.remove(world.evicted[0]).put(pod("sneak")).run(119)
    assert (len(world.evicted), world.reason("high"), world.bound("sneak")) == (2, "Preempting", 0)
    assert (world.run(2).nodes_of("high"), len(world.evicted)) == (["n0", "n2"], 2)
    assert is_at_rest(world)


def test_case_17_a_free_node_is_kept_while_the_victim_leaves():
    world = World(node("a", 1), node("b", 1), pod("low", priority=1, grace=30)).run()
    world.submit("high", 2, priority=100).run().put(pod("sneak", priority=1)).run(29)
    assert (world.evicted, world.reason("sneak")) == (["low"], "BehindReservation")
    assert world.run(2).bound("high") == 2
    assert is_at_rest(world)


@pytest.mark.parametrize("on", ["groups", "pods"])
def test_case_16_only_the_lowest_goes(on):
    world = returning(node("n", 4), *(PriorityClass(f"p{value}", value) for value in (1, 50, 100)))
    for name, value in (("low", 1), ("mid", 50), ("high", 100)):
        given = {"group": {"priority_class": f"p{value}"}} if on == "groups" else {"priority": value}
        world.submit(name, 2, **given).run()
    assert (evicted(world), world.bound("mid"), world.bound("high")) == (["low-0", "low-1"], 2, 2)
    assert is_at_rest(world)


@pytest.mark.parametrize("traits", [{"scheduler": "default-scheduler"}, {"system": True, "namespace": "kube-system"}])
def test_case_22_other_schedulers_pods_and_system_pods_are_never_victims(traits):
    world = World(node("n", 1), pod("theirs", node="n", phase="Running", finite=False, **traits))
    world.run().submit("high", 1, priority=100).run()
    assert (world.evicted, world.reason("high")) == ([], "InsufficientCapacity")
    assert is_at_rest(world)


def test_a_gang_with_a_member_of_another_scheduler_loses_only_the_others():
    world = World(node("n", 2), group("low", 2), pod("low-0", "low", node="n", scheduler="other"), pod("low-1", "low"))
    world.run().submit("high", 1, priority=100).run()
    assert (world.bound("low"), world.evicted) == (1, ["low-1"])


def test_a_group_may_not_name_a_system_priority_class():
    world = World(node("n", 1), PriorityClass("system-cluster-critical", 2_000_000_000), pod("low")).run()
    world.submit("high", 1, group={"priority_class": "system-cluster-critical"}).run()
    assert (world.evicted, world.reason("high")) == ([], "InvalidSpec")


@pytest.mark.parametrize("crash", ["never", "before the pods go", "while they go", "before the resumption"])
def test_case_32_a_job_is_suspended_and_waits_again_as_a_gang(crash):
    world = World(node("n", 8)).submit_job("job", 8, grace=5).run()
    job, age = world.all(Workload)[0], world.report("job").queued_since
    world.manual = crash == "before the pods go"
    world.submit("high", 8, priority=100).run(2)
    if world.manual:
        world.manual = False
        world.change(job, suspended=True, marked=True).restart()
    elif crash == "while they go":
        world.restart()
    elif crash == "before the resumption":
        world.remove(*world.pods("job")).restart()
    world.run(6)
    assert (len(world.evicted), world.bound("high"), world.all(Workload)) == (8, 8, [replace(job, queued_since=age)])
    report = world.report("job")
    assert (report.phase, report.reason, report.counts.members) == ("Pending", "InsufficientCapacity", 8)
    assert (report.queued_since, world.condition("job", "Preempted").holds) == (age, True)
    assert is_at_rest(world)
    assert world.finish("high").run().bound("job") == 8


def test_a_pod_stuck_terminating_does_not_keep_its_job_suspended():
    world = World(node("n", 2)).submit_job("job", 2, grace=5).run().submit("high", 1, priority=100).run()
    stuck = world.pods("job")[0]
    world.facts.pop(identity(stuck))  # Only the engine still knows it, so nothing ever removes it.
    world.remove(*world.pods("job"))
    for seconds, resumed in ((60, False), (66, True)):
        world.engine.handle(TimePassed(world.now + seconds))
        commands = [command for some in iter(world.engine.step, None) for command in some]
        assert any(isinstance(command, ResumeWorkload) for command in commands) == resumed


def test_case_33_evictions_back_off_when_another_scheduler_takes_the_room():
    world, times = returning(node("n", 1), pod("low", grace=1)).run(), []
    world.submit("high", 1, priority=100)
    while len(times) < 5:
        if len(world.run(0.5).evicted) > len(times):
            times.append(world.now)
            world.remove(next(each for each in world.pods("low") if each.deleted))
            world.put(pod("thief", scheduler="default-scheduler", node="n")).run()
            assert "pod default/thief of default-scheduler took the room" in world.report("high").message
            # The victim's successor is first to the room that the thief leaves.
            world.remove("thief").change("low", node="n").run()
    assert [round(later - earlier, -1) for earlier, later in pairwise(times)] == [10, 20, 40, 80]
    assert world.run(200).bound("high") == 1
    assert is_at_rest(world)


def test_evictions_back_off_when_the_preemptors_binds_are_refused():
    world = returning(node("n", 1), pod("low")).run()
    world.refuse.add("high-0")
    assert len(world.submit("high", 1, priority=100).run(4 * 3600).evicted) <= 12
    assert world.bound("low") == 1
    world.refuse.clear()
    assert world.run(3600).bound("high") == 1


def test_surplus_members_go_before_a_whole_gang_of_lower_priority():
    world = returning(node("n", 5), pod("lowest")).submit("elastic", 4, minimum=2, priority=5).run()
    world.submit("high", 2, priority=100).run()
    assert (evicted(world), world.report("elastic").phase) == (["elastic-2", "elastic-3"], "Running")
    assert is_at_rest(world)


def test_any_member_may_be_the_surplus():
    world = World(node("a", 1, labels={"pool": "a"})).submit("elastic", 3, minimum=2).put(node("b", 2)).run()
    in_the_way = next(each.name for each in world.pods("elastic") if each.node == "a")
    assert world.submit("high", 1, priority=9, nodes=on_nodes(pool="a")).run().evicted == [in_the_way]


def test_the_member_that_stays_may_share_a_node_with_the_preemptor():
    world = World(node("a", 3)).submit("elastic", 2, minimum=1, cpu=2).run().put(node("b", 5)).run()
    assert world.submit("high", 2, cpu=3, priority=9).run().evicted == ["elastic-0"]


def test_a_low_victim_is_spared_when_a_higher_one_must_go_and_suffices():
    world = World(node("n", 4), pod("small", priority=1), pod("large", cpu=3, priority=2)).run()
    assert world.submit("high", 1, cpu=3, priority=9).run().evicted == ["large"]


def test_several_low_victims_go_before_one_higher():
    world = World(node("a", 2), pod("mid", cpu=2, priority=5)).run().put(node("b", 2), pod("x"), pod("y")).run()
    assert evicted(world.submit("high", 1, cpu=2, priority=9).run()) == ["x", "y"]


def test_victims_are_taken_in_one_domain():
    world = World(*(node(f"n{n}", 1, labels={"zone": "aabbb"[n]}) for n in range(5)), *(pod(f"p{n}") for n in range(5)))
    world.run().submit("high", 3, priority=9, required="zone").run()
    assert (len(world.evicted), world.nodes_of("high")) == (3, ["n2", "n3", "n4"])


def test_a_victim_may_be_in_the_way_by_anti_affinity_alone():
    world = World(node("n", 8), pod("noisy", labels={"app": "noisy"}), pod("other")).run()
    world.submit("high", 1, priority=9, anti_affinity=(term(app="noisy"),)).run()
    assert (world.evicted, world.bound("high")) == (["noisy"], 1)


def test_a_gang_preempts_once_the_pod_that_it_must_join_arrives():
    world = World(node("n", 2), pod("low", cpu=2)).run()
    world.submit("high", 1, priority=9, affinity=(term(app="db"),)).run()
    assert world.evicted == []
    world.put(pod("db", cpu=0, labels={"app": "db"}, priority=50)).run()
    assert (world.evicted, world.bound("high")) == (["low"], 1)


@pytest.mark.parametrize("given", [{"priority": 9, "preempts": False}, {"group": {"priority_class": "polite"}}])
def test_a_gang_whose_policy_is_never_only_goes_first(given):
    world = World(node("n", 1), PriorityClass("polite", 9, preempts=False), pod("low")).run()
    world.submit("older", 1).run(5).submit("high", 1, **given).run()
    assert world.evicted == []
    assert world.finish("low").run().bound("high") == 1


@pytest.mark.parametrize("mode", ["dry-run", "disabled"])
@pytest.mark.parametrize("entitlement", [{"priority": 9}, {"queue": "owed"}])
def test_a_dry_run_only_says_whom_it_would_evict(mode, entitlement):
    world = World(node("n", 1), queue("owed", guaranteed=1), pod("low", finite=False), preemption=mode).run()
    world.submit("high", 1, **entitlement).run()
    assert ("would evict 1 pod of default/Pod/low" in world.report("high").message) == (mode == "dry-run")
    assert (world.evicted, world.reservation("high"), world.is_quiet()) == ([], None, True)


def test_a_budget_applies_to_the_whole_plan_and_its_change_wakes_the_gang():
    world = World(node("n", 3), *(pod(f"web{n}", labels={"app": "web"}) for n in range(3))).run()
    world.protect("web", 2, app="web").submit("high", 2, priority=9).run()
    assert (world.evicted, "disruption budget web" in world.report("high").message) == ([], True)
    world.protect("web", 1, app="web").run()
    assert (len(world.evicted), world.bound("high")) == (2, 2)


def test_a_higher_victim_goes_where_a_budget_protects_the_lower():
    world = World(node("n", 3), *(pod(f"web{n}", labels={"app": "web"}) for n in range(2)), pod("mid", priority=5))
    world.run().protect("web", 1, app="web").submit("high", 2, priority=9).run()
    assert (world.bound("mid"), len(world.evicted), world.bound("high")) == (0, 2, 2)


def test_two_preemptors_do_not_spend_one_budget_twice():
    world = World(node("n", 2), *(pod(f"web{n}", labels={"app": "web"}) for n in range(2))).run()
    world.protect("web", 1, app="web").manual = True
    world.submit("one", 1, priority=9).submit("two", 1, priority=9).run()
    assert len(world.pending) == 1


def test_a_victim_whose_eviction_is_refused_stays_and_the_room_is_released():
    world = World(node("n", 2), pod("low")).run()
    world.manual = True
    world.submit("high", 2, priority=9).run(61)
    assert (len(world.pending), world.is_evicting(world.pod("low")), world.reservation("high")) == (1, False, None)
    assert "did not leave in time" in world.report("high").message


@pytest.mark.parametrize("granted", [False, True])
def test_a_preemptor_that_goes_at_once_calls_off_evictions_unless_one_was_granted(granted):
    world = World(node("n", 2)).submit("low", 2).run()
    world.manual = True
    world.submit("high", 2, priority=9).run(1).remove(*world.pods("high"), world.group("high")).run(1)
    assert world.is_evicting(world.pod("low-1"))
    if granted:
        world.change("low-0", deleted=world.now + 30)
    assert world.run(4).is_evicting(world.pod("low-1")) == granted
    assert world.condition("low", "Preempted").holds == granted


def test_of_hundreds_that_come_first_in_order_none_goes_that_is_not_needed():
    world = World(node("far", 1000, pods=1000), node("side", 1, gpu=1))
    world.put(queue("default", limit={"gpu": 1}), node("free", 0.5, gpu=1, labels={"pool": "near"}))
    world.put(pod("holder", gpu=1, priority=1, node="side"))
    world.put(*(pod(f"p{n}", node="far") for n in range(600))).run()
    world.put(pod("high", cpu=0.5, gpu=1, priority=9, nodes=on_nodes(pool="near"))).run()
    assert (world.evicted, world.nodes_of("high")) == (["holder"], ["free"])


def test_a_preemptor_does_not_wait_for_anothers_slower_victim():
    world = World(node("n", 2), queue("default", limit=2), pod("quick", grace=10), pod("slow", priority=1, grace=900))
    world.run().submit("one", 1, priority=9).run(1).submit("two", 1, priority=9).run(10)
    assert (world.bound("one"), world.reason("two")) == (1, "Preempting")
    assert (world.run(900).bound("two"), world.evicted) == (1, ["quick", "slow"])


def test_a_preemptor_whose_node_is_cordoned_gives_the_room_up():
    world = World(node("a", 1), node("b", 1), pod("x", grace=30), pod("y", grace=30)).run()
    (reserved,) = world.submit("high", 1, priority=9).run().reservation("high").amounts
    assert world.change(world.node(reserved), taints=(CORDON,)).run().reservation("high") is None
    assert world.run(41).bound("high") == 1


def test_a_replacement_preempts_at_once():
    world = World(node("a", 1), node("b", 1)).submit("high", 2, priority=9).run().put(node("c", 1), pod("low")).run()
    lost = world.pod("high-1")
    world.remove(world.node(lost.node), lost).put(pod("high-1", "high", priority=9)).run()
    assert (world.evicted, world.pod("high-1").node) == (["low"], "c")


@pytest.mark.parametrize("entitlement", [{"priority": 9, "queue": "a"}, {"queue": "owed"}])
@pytest.mark.parametrize("recreates", ["at once", "when gone"])
@pytest.mark.parametrize("after", [0, 5, 15, 29.9, "the last has gone"])
def test_a_restart_at_any_point_of_a_preemption_evicts_nobody_more(after, recreates, entitlement):
    world = World(*(node(f"n{n}", 1) for n in range(4)), queue("a"), queue("b"), queue("owed", guaranteed=2))
    world.recreates = recreates
    world.put(*(pod(f"low{n}", queue="a", priority=n, grace=(10, 30)[n % 2]) for n in range(4))).run()
    world.submit("rival", 1, queue="b").run(5).submit("high", 2, **entitlement).run(0)
    if after == "the last has gone":
        for each in world.run(29).pods("low1")[:1]:
            world.on_gone(each)
    else:
        world.run(after)
    world.restart()
    assert (evicted(world.run(40)), world.bound("high")) == (["low0", "low1"], 2)
    assert is_at_rest(world)


def overrun(blocker_ends=True, **policy):
    """A gang that declared 10 s is still running inside the reservation of a gang that is to start at 100 s."""
    world = World(node("a", 1), node("b", 1), reserve_after=1, **policy).submit("blocker", 1, runtime=100).run()
    world.submit("big", 2).run(5).submit("liar", 1, runtime=10).run(94)
    assert (world.bound("liar"), world.evicted) == (1, [])
    return world.finish("blocker") if blocker_ends else world


def test_an_overrun_is_evicted_only_when_that_starts_the_reserver_now():
    world = overrun(blocker_ends=False).run(500)
    assert world.evicted == []
    world.recreates = "at once"
    assert (world.finish("blocker").run().evicted, world.bound("big")) == (["liar-0"], 2)
    assert "overrun" in world.condition("liar", "Preempted").message
    assert is_at_rest(world)


def test_an_overrun_is_remembered_across_a_restart():
    world = overrun()
    world.restart()
    assert (world.run(1).evicted, world.bound("big")) == (["liar-0"], 2)


def test_an_overrun_stays_where_preemption_is_disabled():
    assert overrun(preemption="disabled").run(500).evicted == []


@pytest.mark.parametrize("age", [0, 400])
def test_a_gang_that_no_eviction_can_help_sleeps_until_that_changes(age):
    world = World(node("n", 4), pod("top", priority=99, finite=False), pod("low", finite=False)).run()
    world.submit("high", 4, priority=9).run(age).run(10)
    with patch("gangsched.engine.engine.decide", wraps=decide) as decided:
        for number in range(5):
            world.put(pod(f"other{number}")).run(0).remove(f"other{number}").run(0)
        world.remove("low").run(0)
    assert sum(call.args[1].key.name == "high" for call in decided.call_args_list) == 0
    assert world.put(pod("last")).run(0).remove("top").run(0).evicted == ["last"]
