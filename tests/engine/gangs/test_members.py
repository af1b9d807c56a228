"""All or nothing, and what counts as a member."""

import itertools

import pytest
from msgspec.structs import replace

from gangsched.manifests.dialects.coscheduling import COSCHEDULING
from gangsched.manifests.dialects.volcano import VOLCANO
from gangsched.model.context import PriorityClass
from gangsched.model.groups import Settings
from gangsched.model.nodes import Taint
from gangsched.model.pods import Controller, Membership
from gangsched.model.shapes import NodeFilter
from gangsched.model.tolerations import Toleration
from gangsched.model.workloads import Workload
from tests.engine import builders
from tests.engine.builders import HOST, group, node, on_nodes, pod, queue
from tests.engine.world import World

JOB = builders.controller(builders.job("train"))


def test_any_order_of_arrival_gives_the_same_placement():
    facts = [node("b", 4), node("a", 4), group("g", 2), pod("g-0", "g", cpu=3), pod("g-1", "g", cpu=4)]
    outcomes = set()
    for order in itertools.permutations(facts):
        world = World()
        for fact in order:
            assert not world.binds
            world.put(fact).run()
        outcomes.add(tuple(sorted(world.binds)))
    assert outcomes == {(("g-0", "b"), ("g-1", "a"))}


def test_order_is_priority_then_age():
    world = World(node("n", 1), pod("first"), PriorityClass("high", 10)).run()
    world.submit("z-old", 1).run().submit("a-young", 1).run().submit("urgent", 1, priority=5, preempts=False).run()
    world.submit("by-class", 1, group={"priority_class": "high"}, preempts=False).run()
    for _ in range(4):
        world.remove(world.binds[-1][0]).run()
    assert [name for name, _ in world.binds] == ["first", "by-class-0", "urgent-0", "z-old-0", "a-young-0"]


def test_case_01_a_gang_created_again_and_again_never_binds_in_part():
    tainted = [Taint("team", "NoSchedule")]
    world = World(node("a", 4, taints=tainted), node("b", 4, taints=tainted), pod("resident", cpu=4, node="a"))
    for _ in range(50):
        world.remove(*world.pods("g"), *filter(lambda each: each.name == "g", world.all(type(group("", 1)))))
        world.submit("g", 2, cpu=4, nodes=NodeFilter(tolerations=(Toleration("team", "Exists"),))).run()
    assert not world.binds
    assert world.remove("resident").run().nodes_of("g") == ["a", "b"]


def test_case_04_an_incomplete_gang_reserves_nothing_and_an_edit_starts_it():
    world = World(node("n")).submit("g", 2, minimum=3).run(3600)
    assert (world.reason("g"), world.reservation("g")) == ("WaitingForMembers", None)
    assert "2 of 3" in world.report("g").message
    assert world.change(world.group("g"), settings=Settings(2)).run().bound("g") == 2


def test_case_05_new_pods_of_an_emptied_gang_wait_as_a_whole():
    world = World(node("n", 4)).submit("g", 4).run()
    world.remove(*world.pods("g")).put(pod("other", cpu=2)).run()
    assert (world.bound("other"), world.report("g").phase, world.report("g").queued_since) == (1, "Pending", None)
    world.put(*(pod(f"new-{n}", "g") for n in range(4))).run()
    assert (world.bound("g"), world.reason("g")) == (0, "InsufficientCapacity")


def test_case_07_terminating_and_gated_pods_do_not_count():
    world = World(node("n"), group("g", 2), pod("old", "g", deleted=1.0), pod("gated", "g", gated=True), pod("a", "g"))
    assert (world.run().binds, world.pod("gated").unscheduled) == ([], None)
    assert "scheduling gates" in world.report("g").message
    assert [name for name, _ in world.change("gated", gated=False).run().binds] == ["a", "gated"]


def test_case_11_huge_amounts_are_exact():
    world = World(node("n", memory=7 * 2**60))
    world.submit("fits", 7, cpu=0, requests={"memory": 2**60}).run()
    world.put(pod("byte", requests={"memory": 1}), pod("vast", cpu=10**18)).run()
    assert (world.bound("fits"), world.reason("byte"), world.reason("vast")) == (
        7,
        "InsufficientCapacity",
        "ExceedsCluster",
    )
    world.put(*(pod(f"foreign-{n}", requests={"memory": 2**62}, node="n", scheduler="other") for n in range(9))).run()
    assert world.bound("byte") == 0


def test_case_13_a_replacement_goes_first_and_elsewhere():
    world = World(node("a", 4), node("b", 4), node("c", 4), pod("busy", cpu=4, node="c")).submit("g", 2, cpu=4).run()
    world.submit("older", 1, cpu=4, priority=9, preempts=False).run()
    world.put(pod("thief", cpu=4, node="b", scheduler="other")).change("g-1", phase="Failed").run()
    assert world.condition("g", "Degraded").holds
    world.put(pod("g-2", "g", cpu=4)).run().remove("busy").run()
    assert (world.nodes_of("g"), world.bound("older"), world.condition("g", "Degraded").holds) == (["a", "c"], 0, False)


def test_case_29_a_success_counts_even_once_deleted_and_after_a_restart():
    world = World(*(node(f"n{n}", 1) for n in range(8))).submit("a", 6, controller=JOB).run().submit("b", 6).run()
    world.change("a-0", phase="Succeeded").run().remove("a-0").run().restart()
    assert not world.run(3600).condition("a", "Degraded").holds
    assert (world.bound("a"), world.bound("b"), world.report("a").counts.succeeded) == (5, 0, 1)
    for each in world.pods("a"):
        world.remove(each).run()
    assert (world.bound("b"), world.evicted) == (6, [])


@pytest.mark.parametrize(("controller", "starts"), [(JOB, True), (replace(JOB, uid="another"), False), (None, False)])
def test_with_no_member_live_a_success_counts_only_for_its_own_controller(controller, starts):
    world = World(node("n")).submit("g", 2, controller=JOB).run()
    world.change("g-0", phase="Succeeded").change("g-1", phase="Failed").run()
    assert world.report("g").phase == "Failed"
    assert world.put(pod("retry", "g", controller=controller)).run().bound("g") == starts


def test_successes_of_an_earlier_run_do_not_hide_a_loss():
    world = World(node("n")).submit("g", 2).run().finish("g").run()
    assert world.report("g").phase == "Finished"
    world.put(pod("x", "g"), pod("y", "g")).run().restart()
    assert world.run().remove("x").run().condition("g", "Degraded").holds


@pytest.mark.parametrize("restart", [False, True])
def test_case_31_lost_room_is_kept_through_a_jobs_back_off(restart):
    world = World(node("a", 4), node("b", 4), builders.job("train", 8)).submit("g", 8, controller=JOB).run()
    world.submit("backlog", 2).run()
    away = world.node("b")
    world.remove(away, *(each for each in world.pods("g") if each.node == "b"))
    world.put(builders.job("train", 8, failed=4)).run(40).put(away).run()
    if restart:
        world.restart()
    assert (world.run(40).reason("backlog"), world.condition("g", "Reserved").reason) == (
        "BehindReservation",
        "LostMember",
    )
    world.put(*(pod(f"again-{n}", "g", controller=JOB) for n in range(4))).run()
    assert (world.bound("g"), world.bound("backlog"), world.reservation("g")) == (8, 0, None)


def test_lost_room_is_released_at_the_timeout_and_the_gang_stays():
    world = World(node("n", 2)).submit("g", 2).run().put(pod("next")).remove("g-0")
    assert world.run(59).bound("next") == 0
    assert (world.run(2).bound("next"), world.bound("g"), world.evicted) == (1, 1, [])


def test_a_raised_minimum_is_no_loss_and_jumps_no_line():
    world = World(node("n", 4), pod("busy", cpu=2)).submit("g", 2).run().submit("urgent", 2, priority=1, preempts=False)
    world.change(world.group("g"), settings=Settings(4)).put(pod("g-2", "g"), pod("g-3", "g")).run()
    assert not world.condition("g", "Degraded").holds
    assert (world.remove("busy").run(3600).bound("urgent"), world.bound("g"), world.evicted) == (2, 2, [])


def test_case_45_a_rollout_is_one_gang():
    def pods_of(revision, count):
        web, owner = Controller("Deployment", "web", ""), Controller("ReplicaSet", f"web-{revision}", revision)
        of_web = Membership(web, is_gang=False)
        return [pod(f"{revision}-{n}", min_member=4, controller=owner, membership=of_web) for n in range(count)]

    world = World(node("n"), *pods_of("old", 4)).run()
    world.remove("old-0").put(*pods_of("new", 2)).run()
    assert len(world.binds) == 6


def test_case_46_an_ordered_stateful_set_is_named():
    world = World(node("n"), pod("db-0", min_member=4, controller=Controller("StatefulSet", "db", "sts")))
    assert (
        "podManagementPolicy"
        in world.run()
        .put(Workload("sts", "default", "StatefulSet", "db", advice="set podManagementPolicy"))
        .run()
        .report("StatefulSet/db")
        .message
    )


@pytest.mark.parametrize("with_group", [False, True])
@pytest.mark.parametrize("jobs_seen", [False, True])
def test_case_47_the_runs_of_a_cronjob_are_separate_gangs(with_group, jobs_seen):
    def run_of(number):
        job = Controller("Job", f"nightly-2900000{number}", f"job{number}", looks_periodic=True)
        seen = [Workload(job.uid, "default", "Job", job.name, is_periodic=True)] if jobs_seen else []
        return *seen, *(pod(f"run{number}-{n}", "nightly", min_member=4, controller=job) for n in range(4))

    world = World(node("n", 4), *([group("nightly", 4)] if with_group else []), *run_of(1)).run()
    for number in range(3):
        world.change(f"run1-{number}", phase="Succeeded")
    assert len(world.put(*run_of(2)).run().binds) == 4
    assert len(world.change("run1-3", phase="Succeeded").run().binds) == 8


@pytest.mark.parametrize(
    ("facts", "reason", "named"),
    [
        ([pod("a", "g")], "PodGroupNotFound", "g"),
        ([group("g", 1, dialect=VOLCANO), pod("a", "g")], "PodGroupNotFound", "g"),
        ([group("g", 2), pod("a", "g"), pod("b", "g", scheduler="other")], "WrongScheduler", "other"),
        ([group("g", 2), pod("a", "g"), pod("b", "g", unsupported="claims")], "Unsupported", "claims"),
        ([group("g", 2), pod("a", "g", timeout=5), pod("b", "g", timeout=6)], "InvalidSpec", "schedule-timeout"),
        ([group("g", 1, priority_class="gone"), pod("a", "g")], "InvalidSpec", "gone"),
        ([group("g", 1, priority_class="system-node-critical"), pod("a", "g")], "InvalidSpec", "system-node"),
    ],
)
def test_a_bad_gang_says_why_and_blocks_no_other(facts, reason, named):
    world = World(node("n"), *facts, pod("fine")).run()
    assert (world.binds, world.reason("g"), world.pod("a").unscheduled.reason) == ([("fine", "n")], reason, reason)
    assert named in world.report("g").message
    assert world.is_quiet()


def test_other_schedulers_gangs_are_left_alone():
    theirs = group("g", 1, dialect=COSCHEDULING)
    world = World(node("n"), theirs, pod("a", "g", scheduler="other"), pod("b", scheduler="other")).run()
    assert (world.binds, world.reports) == ([], {})


def test_a_gang_that_fails_while_the_scheduler_is_down_has_failed():
    world = World(node("n")).submit("g", 2).run().finish("g", "Failed")
    world.restart()
    assert world.run().report("g").phase == "Failed"


def test_a_restart_does_not_credit_a_failed_run_with_the_successes_of_an_earlier_one():
    world = World(node("n")).submit("g", 2).run().finish("g").run(1)
    before = world.put(pod("x", "g"), pod("y", "g")).run().finish("g", "Failed").run().report("g")
    world.restart()
    after = world.run().report("g")
    assert (after.phase, after.counts) == ("Failed", before.counts)


@pytest.mark.parametrize("seen", [False, True])
@pytest.mark.parametrize("terminates", [False, True])
def test_a_lost_members_room_is_reserved_across_a_restart(seen, terminates):
    world = World(node("n", 2)).submit("g", 2).run().put(pod("next")).run()
    world.change("g-0", deleted=world.now + 10) if terminates else world.remove("g-0")
    if seen:
        world.run()
    world.restart()
    assert world.run(69 if terminates else 59).bound("next") == 0
    assert world.run(2).bound("next") == 1
    world.finish("next").run().restart()
    assert world.run().reservation("g") is None


def test_an_adopted_gang_is_still_degraded_after_a_restart():
    world = World(node("n"), group("g", 2), pod("a", "g", node="n"), pod("b", "g", node="n")).run()
    world.remove("b").run().restart()
    assert (world.run().report("g").phase, world.condition("g", "Degraded").holds) == ("Running", True)


@pytest.mark.parametrize("group_first", [False, True])
def test_a_new_pod_group_inherits_nothing_from_an_evicted_one_of_its_name(group_first):
    world = World(node("n", 2)).submit("g", 2).run().submit("urgent", 2, priority=1).run(100)
    world.remove(world.group("g")).run()
    facts = [group("g", 2), pod("x", "g"), pod("y", "g")]
    for fact in facts if group_first else reversed(facts):
        world.put(fact).run()
    assert world.report("g").queued_since >= world.pod("x").created
    assert not world.condition("g", "Preempted").holds


def test_a_node_that_has_rejected_a_pod_is_avoided_while_another_will_do():
    world = World(node("bad", 2), node("good", 8), pod("first")).run()
    world.change("first", phase="Failed", rejected=True).put(pod("second")).run()
    world.put(pod("wide", cpu=7)).run().put(pod("third")).run()
    assert world.binds == [("first", "bad"), ("second", "good"), ("wide", "good"), ("third", "bad")]


def test_a_pod_that_is_stranded_on_a_dead_node_stops_using_quota():
    world = World(node("dead"), queue("q", limit=1), pod("old", queue="q")).run()
    world.terminating = list
    world.change(world.node("dead"), ready=False).put(node("n"), pod("new", queue="q", nodes=on_nodes(**{HOST: "n"})))
    world.change("old", deleted=world.now + 30)
    assert (world.run(29).bound("new"), world.run(2).bound("new")) == (0, 1)
