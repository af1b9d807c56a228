"""Which queue a gang goes to, what a broken queue protects, and where a restart charges an edited gang."""

import pytest
from msgspec.structs import replace

from gangsched.manifests.queues import read_queue
from gangsched.model.context import Namespace
from gangsched.model.selectors import Requirement
from tests.engine.builders import amounts, node, pod, queue, selector
from tests.engine.quota.test_quota import edit_annotation, edit_group, forge_binding_record, relabel
from tests.engine.world import World

LABELS = {"team": "red", "site": "north"}
RED = Namespace("default", LABELS)


def selects(name, parent=None, **labels):
    return queue(name, parent, namespace_selector=selector(**labels))


def stored(name, **spec):
    return read_queue({"metadata": {"name": name}, "spec": spec})


HOMES = {
    "none selects": ("default", [queue("open"), selects("blue", team="blue")]),
    "one selects": ("red", [queue("up"), selects("red", "up", team="red"), queue("below", "red")]),
    "siblings select": ("up", [queue("up"), selects("a", "up", team="red"), selects("b", "up", site="north")]),
    "a parent selects too": ("up", [selects("up", site="north"), selects("red", "up", team="red")]),
    "two trees select": ("default", [selects("a", team="red"), selects("b", site="north")]),
    "a parent refuses": ("b", [selects("up", site="south"), selects("a", "up", team="red"), selects("b", team="red")]),
    "by a key": ("q", [queue("q", namespace_selector=(Requirement("team", "Exists"),))]),
    "by exclusion": ("q", [queue("q", namespace_selector=(Requirement("team", "NotIn", ("blue",)),))]),
    "by one of its values": ("q", [queue("q", namespace_selector=(Requirement("team", "In", ("blue", "red")),))]),
    "by half of its labels": ("default", [selects("q", team="red", site="south")]),
}


@pytest.mark.parametrize(("home", "queues"), HOMES.values(), ids=HOMES)
@pytest.mark.parametrize("named", [None, "default"])
def test_a_gang_that_names_no_queue_goes_to_its_namespaces(home, queues, named):
    world = World(node("n"), pod("p", queue=named), *queues, RED).run(2)
    assert (world.bound("p"), world.report("p").queue) == (1, home)


def test_a_namespaces_annotation_goes_before_selectors_takes_effect_at_once_and_opens_no_queue():
    world = World(node("n", 2), RED, selects("red", team="red"), selects("blue", team="blue"), queue("open"))
    world.put(pod("old", cpu=2)).run().put(pod("new")).run(2)
    assert world.put(replace(RED, queue="blue")).run().reason("new") == "QueueUnavailable"
    assert "the namespace's annotation" in world.report("new").message
    assert world.put(replace(RED, queue="open")).run(2).report("new").queue == "open"
    assert world.put(RED).run(2).report("new").queue == world.report("old").queue == "red"
    assert world.remove(queue("red")).run(2).report("new").queue == "default"


def test_a_child_admits_only_what_its_parent_admits():
    world = World(node("n"), RED, selects("up", team="blue"), queue("child", "up"), pod("p", queue="child")).run()
    assert "since queue up above it takes namespaces with team=blue" in world.report("p").message
    assert world.put(selects("up", team="red")).run().bound("p") == 1


def test_the_gangs_of_a_broken_queues_namespace_wait_for_its_repair():
    broken = stored("red", limit={"cpu": "1e30"}, namespaceSelector={"matchLabels": {"team": "red"}})
    assert World(node("n"), RED, broken, pod("p")).run().reason("p") == "QueueUnavailable"


BREAKS = {
    "limit below guarantee": (1, [stored("b", parent="up", guaranteed={"cpu": 1}, limit={"cpu": 0})]),
    "unreadable guarantee": (0, [stored("b", parent="up", guaranteed={"cpu": "1e30"})]),
    "orphan": (1, [queue("b", "missing", 1)]),
    "cycle": (1, [queue("b", "b", 1)]),
    "broken parent": (1, [queue("b", "other", 1), queue("other", "up", invalid="weight is 0")]),
    "overpromised": (1, [queue("b", "mid", 4), queue("mid", "other", 4), queue("other", "up", 1)]),
    "deleted": (0, []),
}


@pytest.mark.parametrize(("kept", "queues"), BREAKS.values(), ids=BREAKS)
@pytest.mark.parametrize("restart", [False, True])
def test_a_broken_queue_protects_nothing_that_it_borrowed(kept, queues, restart):
    world = World(node("n", 4), queue("up"), queue("a", "up", 4), queue("b", "up", 1))
    world.submit("first", 1, queue="b").run(2).submit("second", 3, queue="b").run(2).remove(queue("b")).put(*queues)
    if restart:
        world.restart()
    assert world.submit("owed", 3, queue="a").run(2).bound("owed") == 3
    world.submit("rest", 1, queue="a").run(2)
    assert (world.bound("first"), world.bound("second"), world.bound("rest")) == (kept, 0, 1 - kept)


@pytest.mark.parametrize("length", [20, 5000])
def test_case_93_a_long_chain_or_cycle_names_the_limit(length):
    chain = [queue(f"a{number}", f"a{number - 1}" if number else None) for number in range(length)]
    cycle = [queue(f"b{number}", f"b{(number + 1) % length}") for number in range(length)]
    world = World(node("n"), *chain, *cycle, pod("p", queue="a15"), pod("q", queue="b0")).run(2)
    assert (world.bound("p"), world.queues["a16"].reason) == (1, "TooDeep")
    assert "16 levels" in world.report("q").message


def test_case_94_a_warning_lasts_while_there_are_nodes_and_none_offers_the_resource():
    world = World(queue("q", guaranteed={"gpu": 8})).run(2)
    assert world.queues["q"].reason == "Ready"
    report = world.put(node("n")).run(2).queues["q"]
    assert (report.usable, report.reason) == (True, "ResourceNotOffered")
    assert world.put(node("g", gpu=8)).run(2).queues["q"].reason == "Ready"
    assert world.remove(node("g")).run(2).queues["q"].reason == "ResourceNotOffered"


@pytest.mark.parametrize("edit", [edit_annotation, edit_group, forge_binding_record, relabel])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_edit_and_restart_charges_a_queue_that_another_namespace_has_filled(edit, grouped):
    world = World(node("n", 8), queue("own", limit=2), queue("full", limit=2))
    (world.submit("old", 1, cpu=2, queue="own") if grouped else world.put(pod("old-0", cpu=2, queue="own"))).run()
    world.put(pod("theirs", cpu=2, queue="full", namespace="other")).run(2)
    edit(world, "full")
    world.run(2).restart()
    assert [world.run(2).queues[name].used for name in ("own", "full")] == [amounts(2)] * 2


def test_a_lowered_limit_and_a_restart_move_no_charge():
    world = World(node("n", 8), queue("q", limit=4), queue("default"), *(pod(name, cpu=2, queue="q") for name in "ab"))
    world.run(2).put(queue("q", limit=1)).restart()
    assert [world.run(2).queues[name].used for name in ("q", "default")] == [amounts(4), ()]
