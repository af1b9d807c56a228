"""Limits, fair order, and what bad queues and edited annotations can and cannot do."""

import pytest
from msgspec.structs import replace

from gangsched.manifests.dialects.coscheduling import COSCHEDULING
from gangsched.manifests.queues import read_queue
from gangsched.model.context import Namespace
from gangsched.model.groups import OURS, PodGroup, Settings
from gangsched.model.pods import BindingRecord, Pod
from gangsched.model.queues import GangQueue
from tests.engine.builders import amounts, group, node, on_nodes, pod, queue, selector
from tests.engine.sharing import is_at_rest
from tests.engine.world import World

RED = Namespace("default", {"team": "red"})


def unreadable(**spec):
    return read_queue({"metadata": {"name": "bad", "uid": ""}, "spec": spec})


BAD_QUEUES = {
    "cycle": ("ParentCycle", [queue("bad", "other"), queue("other", "bad")]),
    "own parent": ("ParentCycle", [queue("bad", "bad")]),
    "orphan": ("ParentNotFound", [queue("bad", "missing")]),
    "promises": ("GuaranteesExceedParent", [queue("bad", "up", 2), queue("other", "up", 2), queue("up", guaranteed=3)]),
    "depth": ("TooDeep", [queue("bad", "0"), *(queue(f"{n}", f"{n + 1}") for n in range(15)), queue("15")]),
    "negative": ("InvalidSpec", [unreadable(limit={"cpu": "-1"})]),
    "huge": ("InvalidSpec", [unreadable(guaranteed={"cpu": "1e30"})]),
    "bad parent": ("ParentUnavailable", [queue("bad", "up"), queue("up", invalid="weight is 0")]),
}


@pytest.mark.parametrize(("reason", "queues"), BAD_QUEUES.values(), ids=BAD_QUEUES)
def test_case_21_a_bad_queue_says_why_hurts_only_itself_and_is_repaired_without_a_restart(reason, queues):
    world = World(node("n", 4), queue("bad"), queue("good", guaranteed=4)).submit("old", 1, queue="bad").run()
    world.put(*queues).submit("new", 1, queue="bad").submit("fine", 1, queue="good").run(2)
    assert (world.queues["bad"].usable, world.queues["bad"].reason) == (False, reason)
    assert (world.bound("old"), world.reason("new"), world.bound("fine")) == (1, "QueueUnavailable", 1)
    assert world.is_quiet()
    assert (world.put(queue("bad")).run(2).bound("new"), world.queues["bad"].reason) == (1, "Ready")


def test_case_23_only_gangs_within_the_limit_ask_for_nodes():
    world = World(queue("q", limit={"gpu": 128}))
    for number in range(100):
        world.submit(f"g{number:02}", 2, gpu=32, queue="q")

    def unschedulable():
        return sorted({each.traits.group for each in world.all(Pod) if each.unscheduled.reason == "Unschedulable"})

    world.run(2)
    assert (unschedulable(), world.reason("g02")) == (["g00", "g01"], "QuotaExceeded")
    world.put(queue("q", limit={"gpu": 192})).run(2)
    assert unschedulable() == ["g00", "g01", "g02"]
    assert world.is_quiet()


@pytest.mark.parametrize("dialect", [OURS, COSCHEDULING])
def test_case_44_pods_that_outlive_their_group_stay_charged_to_its_queue(dialect):
    world = World(node("n", 8), queue("q", limit=3)).submit("tf", 3, group={"queue": "q", "dialect": dialect}).run()
    world.change("tf-0", phase="Succeeded").remove(world.group("tf")).run().restart()
    world.submit("next", 2, queue="q").run(400)
    assert (world.queues["q"].used, world.reason("next"), world.reservation("next")) == (
        amounts(2),
        "QuotaExceeded",
        None,
    )
    assert is_at_rest(world)


def test_a_namespace_that_may_not_submit_gets_a_message_and_its_running_pods_stay():
    world = World(node("n", 4), RED, queue("q")).submit("old", 1, queue="q").run()
    world.put(queue("q", namespace_selector=selector(team="blue"))).submit("new", 1, queue="q").run().restart()
    assert "namespace default may not submit to queue q" in world.run(2).report("new").message
    assert (world.bound("old"), world.report("old").queue, world.queues["q"].used) == (1, "q", amounts(1))
    assert world.put(Namespace("default", {"team": "blue"})).run().bound("new") == 1


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_queue_that_is_deleted_while_in_use_counts_its_pods_again_when_it_is_back(grouped, restart):
    world = World(node("n", 4), queue("q", limit=2))
    (world.submit("old", 1, cpu=2, queue="q") if grouped else world.put(pod("old", cpu=2, queue="q"))).run()
    world.remove(queue("q")).submit("new", 1, queue="q").run()
    if restart:
        world.restart()
    assert (world.run().bound("old"), world.report("new").message) == (1, "the GangQueue q does not exist")
    assert world.put(queue("q", limit=2)).run().reason("new") == "QuotaExceeded"


def test_a_lowered_limit_evicts_nobody_and_a_parents_limit_binds_its_children():
    world = World(node("n", 8), queue("up", limit=3), queue("a", "up"), queue("b", "up")).submit("a", 2, queue="a")
    world.run().submit("b", 3, minimum=1, queue="b").run()
    assert (world.bound("b"), world.put(queue("up", limit=1)).run().evicted) == (1, [])


def test_a_queue_reports_its_use_and_that_of_those_below():
    world = World(node("n", 4), queue("up", guaranteed=2), queue("q", "up", 1)).submit("runs", 3, queue="q").run()
    report = world.submit("waits", 2, queue="up").run(2).queues["up"]
    assert (report.used, report.borrowed, report.running, report.waiting) == (amounts(3), amounts(1), 1, 1)


def test_room_above_the_guarantees_is_shared_by_weight():
    world = World(node("n", 10), queue("a", guaranteed=2), queue("b", weight=3))
    world.put(*(pod(f"{name}{number}", queue=name) for name in "ab" for number in range(10))).run(2)
    assert (world.queues["a"].used, world.queues["b"].used) == (amounts(4), amounts(6))


def test_a_reservation_takes_quota_and_lends_it_only_until_its_start():
    world = World(node("n", 64), queue("default", limit=4), reserve_after=1).submit("old", 2, runtime=100).run()
    world.submit("big", 4).run(5).submit("long", 1, runtime=200).submit("short", 1, runtime=50).run(50)
    assert (world.reason("long"), world.bound("short")) == ("QuotaExceeded", 1)
    assert world.finish("short").run(45).finish("old").run().bound("big") == 4


def test_a_gang_that_overruns_on_a_reservers_quota_is_evicted_though_it_runs_on_other_nodes():
    nodes = node("a", 4, labels={"pool": "a"}), node("b", 4, labels={"pool": "b"})
    world = World(*nodes, queue("default", limit=4), reserve_after=1).submit("old", 2, runtime=100).run()
    world.submit("big", 4, nodes=on_nodes(pool="a")).run(5).submit("liar", 1, runtime=10, nodes=on_nodes(pool="b"))
    assert (world.run(95).finish("old").run().evicted, world.bound("big")) == (["liar-0"], 4)


def edit_annotation(world, to):
    old = world.pod("old-0")
    world.change(old, traits=replace(old.traits, settings=replace(old.traits.settings, queue=to)))


def edit_group(world, to):
    for each in world.all(PodGroup):
        world.change(each, settings=Settings(1, queue=to))


def forge_binding_record(world, to):
    world.change("old-0", binding_record=replace(world.pod("old-0").binding_record, queue=to))


def strip_binding_record(world, to):
    world.change("old-0", binding_record=None)


def relabel(world, to):
    world.put(group("elsewhere", 1, queue=to)).change(
        "old-0", traits=replace(world.pod("old-0").traits, group="elsewhere")
    )


def delete_group(world, to):
    world.remove(*world.all(PodGroup))


EDITS = [
    [edit_annotation],
    [edit_group],
    [forge_binding_record],
    [relabel],
    [delete_group, edit_annotation],
    [edit_group, edit_annotation, strip_binding_record],
    [edit_group, edit_annotation, forge_binding_record],
    [delete_group, edit_annotation, strip_binding_record],
    [relabel, edit_annotation, forge_binding_record],
]


@pytest.mark.parametrize("edits", EDITS, ids=lambda edits: "+".join(each.__name__ for each in edits))
@pytest.mark.parametrize("to", ["default", "blue", "missing"])
@pytest.mark.parametrize("restart", ["never", "after", "during"])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_edit_frees_a_limit(edits, to, restart, grouped):
    red, blue = (queue(name, limit=2, namespace_selector=selector(team=name)) for name in ("red", "blue"))
    world = World(node("n", 8), RED, red, blue, GangQueue("default", limit=(("cpu", 0),)))
    (world.submit("old", 1, cpu=2, queue="red") if grouped else world.put(pod("old-0", cpu=2, queue="red"))).run()
    for edit in edits:
        edit(world, to)
    if restart == "after":
        world.run()
    if restart != "never":
        world.restart()
    world.run().submit("red", 1, queue="red").submit("other", 1, queue=to).run()
    assert (len(world.binds), world.reason("red")) == (1, "QuotaExceeded")


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("where", ["n", None])
def test_a_forged_binding_record_gets_no_member_past_a_selector(where, restart):
    forged = BindingRecord("ffff", 2, "", "ffff", 2, "blue")
    world = World(node("n", 8), RED, queue("blue", guaranteed=8, namespace_selector=selector(team="blue"))).run()
    world.put(
        group("g", 2, queue="blue"),
        pod("g-0", "g", node=where, binding_record=forged),
        pod("g-1", "g", binding_record=forged),
    )
    if restart:
        world.restart()
    assert world.run(2).queues["blue"].used == ()


def test_relabelling_a_pod_into_a_refused_gang_charges_no_closed_queue():
    world = World(node("n", 4), queue("closed", namespace_selector=selector(team="none")), pod("mine"))
    assert world.submit("g", 1, queue="closed").run().report("g").queue is None
    mine = world.pod("mine")
    world.change(
        mine, traits=world.pod("g-0").traits, binding_record=replace(mine.binding_record, queue="closed")
    ).restart()
    assert (world.run(2).queues["closed"].used, world.report("g").queue) == ((), "default")
