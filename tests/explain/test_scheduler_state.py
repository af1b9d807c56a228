"""Answers from what a scheduler has published, and with none running."""

import pytest
from msgspec.structs import replace

from gangsched.dashboard.node_map import node_map
from gangsched.explain.explainer import Explainer
from gangsched.manifests.observing.observation import Heartbeat
from gangsched.manifests.scheduler_object import LARGEST, published_body, read_published
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy, PolicyFlags
from gangsched.model.published import HeldRoom, Holdings, NodeGroup
from gangsched.model.reasons import Purpose
from tests.engine.builders import amounts, controller, group, job, node, pod, queue
from tests.engine.world import World
from tests.explain.worlds import observe_with_scheduler


def entries(world, state="Renewed", flags=None):
    explainer = Explainer(observe_with_scheduler(world, state), flags or Policy())
    return {each.name: each for each in explainer.status(running=True).gangs}


def room(world, name):
    found = world.reservation(name)
    return found and (found.purpose, sorted(found.amounts), round(found.deadline, 2))


def starving(**policy):
    """The gang reserves a and b. When c and d become as good, nothing makes it move, but a fresh pass would differ."""
    world = World(*(node(name, 4) for name in "cd"), reserve_after=0, **policy)
    world.run(0.4).submit("old", 2, cpu=4).run(100).put(node("a", 4), node("b", 4))
    world.submit("young", 2, cpu=4).run(1).submit("big", 2, cpu=4).run(1)
    assert room(world, "big")[1] == ["a", "b"]
    return world


def test_the_published_nodes_count_even_where_others_are_better():
    world = starving()
    seen = observe_with_scheduler(world)
    (held,) = (published := seen.schedulers["gangsched"]).holdings.rooms
    moved = replace(held, nodes=(replace(held.nodes[0], names=("c", "d")),))
    seen.schedulers["gangsched"] = replace(published, holdings=Holdings((moved,)))
    reservation = Explainer(seen, Policy()).explain("default", "big").gang.reservation
    assert (reservation.node_names, reservation.waits_for) == (["c", "d"], ["default/old"])


def test_a_flag_at_its_default_is_a_what_if_once_it_is_given():
    world = starving()
    assert entries(world)["big"].reservation
    assert entries(world, flags=PolicyFlags(reserve_after=0, given=frozenset({"reserve_after"})))["big"].reservation
    assert not entries(world, flags=PolicyFlags(given=frozenset({"reserve_after"})))["big"].reservation


@pytest.mark.parametrize("edit", ["a new gang of the name", "a smaller gang"])
def test_a_tenant_gains_no_room_by_editing_while_no_scheduler_runs(edit):
    world = starving()
    holdings = world.published().holdings
    if edit == "a smaller gang":
        world.remove("big-1").change(world.group("big"), settings=replace(world.group("big").settings, min_member=1))
    else:
        world.remove(world.group("big"), *world.pods("big")).submit("big", 2, cpu=4)
    world.policy, published = Policy(), world.published()
    world.published = lambda: replace(published, holdings=holdings)
    world.restart(published=True)
    assert room(world.run(), "big") is None


def test_a_replaced_member_keeps_the_gangs_nodes():
    world = starving()
    world.run(3000).remove(old := world.pod("big-1")).recreate(old)
    before = room(world.run(), "big")
    world.restart(published=True)
    assert room(world.run(), "big") == before
    assert {each.uid for each, _ in world.reservation("big").members} == {each.uid for each in world.pods("big")}


@pytest.mark.parametrize("has_group", [True, False])
def test_a_workload_that_has_lost_all_its_pods_keeps_their_nodes(has_group):
    fields = {"group": "train"} if has_group else {"min_member": 2}
    owner = job("train", 2, pod("template", cpu=4, **fields))
    world = World(node("c", 4), node("d", 4), owner, *[group("train", 2)] * has_group)
    world.put(*(pod(f"train-{n}", cpu=4, controller=controller(owner), **fields) for n in range(2))).run(5.5)
    world.put(node("a", 4), node("b", 4)).remove(*world.all(Pod)).submit("other", 4, cpu=4).run(5)
    (before,) = world.published().holdings.rooms
    assert (before.purpose, before.nodes[0].names) == (Purpose.LOST_MEMBER, ("c", "d"))
    assert entries(world)["other"].reason == world.reason("other") == "BehindReservation"
    world.restart(published=True)
    assert world.run().published().holdings.rooms == (before,)
    assert not world.bound("other")


def test_a_reader_knows_of_evictions_that_have_yet_to_happen():
    world = World(node("a", 4)).submit("low", 1, cpu=4).run(1)
    world.manual = True
    world.submit("high", 1, cpu=4, priority=5).run(7)
    reservation = entries(world)["high"].reservation
    assert (reservation.purpose, reservation.waits_for) == ("Victims", ["default/low"])
    assert reservation.message == world.condition("high", "Reserved").message


def test_a_plan_that_is_put_off_keeps_its_nodes_and_its_time():
    world = World(node("a", 4), node("b", 4), queue("q", times=(("min_runtime", 600),))).run(0.7)
    world.submit("low", 1, cpu=4, queue="q").submit("lower", 1, cpu=4, queue="q").run(1)
    before = room(world.submit("high", 1, cpu=4, priority=5, queue="q").run(50), "high")
    assert world.reservation("high").evicts_at
    assert entries(world)["high"].reservation.message == world.condition("high", "Reserved").message
    world.restart(published=True)
    assert room(world.run(), "high") == before
    assert world.run(700).bound("high")


def test_with_no_scheduler_nobody_starts_leaves_or_reserves():
    world = World(node("a", 4), node("b", 4), node("c", 2), reserve_after=0)
    world.submit("low", 1, cpu=4, runtime=600).submit("fixed", 1, cpu=4, priority=9, runtime=600).run(1)
    world.submit("high", 1, cpu=4, priority=5).submit("small", 1, cpu=2, priority=9).submit("big", 2, cpu=4)
    found = entries(world, "Lapsed")
    assert {name: each.reason for name, each in found.items() if name != "big"} == {
        "high": "NoScheduler",
        "small": "NoScheduler",
        "low": "",
        "fixed": "",
    }
    assert (found["low"].phase, found["low"].scheduled, found["low"].preempted) == ("Running", 1, None)
    assert not any(each.starts_now or each.reservation or each.expected_start for each in found.values())
    tiles = node_map(Explainer(observe_with_scheduler(world, "Lapsed"), Policy()).present).nodes
    assert sorted(share.kind for tile in tiles for share in tile.shares) == ["running", "running"]


def test_a_suspended_victim_and_a_borrower_are_told_as_kubectl_tells_them():
    world = World(node("a", 4), node("b", 4), queue("lab", guaranteed=2))
    victim = job("victim", 2, pod("template", "victim", cpu=4, queue="lab"))
    world.put(victim).submit("victim", 2, cpu=4, queue="lab", grace=30, controller=controller(victim)).run(1)
    world.submit("urgent", 2, cpu=4, queue="lab", priority=5).run(5)
    found = entries(world)["victim"]
    assert (found.reason, found.message) == (world.reason("victim"), world.report("victim").message)
    assert found.preempted == world.condition("victim", "Preempted").message
    assert "Job victim is suspended" in found.preempted
    explainer = Explainer(observe_with_scheduler(world), Policy())
    assert world.queues["lab"].borrowed == amounts(6)
    assert [each.borrowed for each in explainer.queues().queues[-1].resources] == ["6"]


def test_of_several_schedulers_the_one_that_runs_is_meant():
    seen = observe_with_scheduler(World(), "Lapsed")
    for name in ("night", "day"):
        seen.schedulers[name] = replace(seen.schedulers["gangsched"], policy=Policy((name,), reserve_after=1.5))
        seen.heartbeats[name] = Heartbeat("Renewed")
    status = Explainer(seen, Policy()).status()
    assert (status.scheduler.name, status.scheduler.settings["reserve-after"]) == ("day", "1.5s")
    assert status.notes == ["This is about the scheduler day. For night, give --scheduler-name."]
    assert Explainer(seen, PolicyFlags(given=frozenset({"scheduler_names"}))).status().scheduler.state == "Stopped"


def test_the_object_is_bounded_and_says_what_it_lacks():
    def held(owner, nodes):
        names = tuple(f"{number:060}" for number in range(nodes))
        return HeldRoom(owner=owner, purpose=Purpose.LOST_MEMBER, deadline=2e9, nodes=(NodeGroup(names, amounts(1)),))

    rooms = held("huge", LARGEST // 70), held("large", LARGEST // 100), held("small", 1)
    body = published_body(replace(World().published(), holdings=Holdings(rooms)))
    seen = observe_with_scheduler(World())
    seen.schedulers["gangsched"] = found = read_published(body["spec"], body["status"])
    assert found.holdings.rooms == rooms[1:]
    assert Explainer(seen, Policy()).notes == ["1 reservation could not be published, and may differ."]


@pytest.mark.parametrize(
    ("spec", "status", "cause"),
    [
        ({"format": 2}, {}, "format is 2"),
        ({"schedulerNames": []}, {}, "schedulerNames"),
        ({"reserveAfterSeconds": -1}, {}, "reserveAfterSeconds"),
        ({}, {"lease": {"namespace": "../x", "name": "a"}}, "lease.namespace"),
        ({}, {"reservations": [{"owner": "x", "purpose": "Victims"}]}, "no deadline"),
    ],
)
def test_an_object_that_no_scheduler_wrote_is_refused(spec, status, cause):
    body = published_body(World().published())
    with pytest.raises(ValueError, match=cause):
        read_published(body["spec"] | spec, body["status"] | status)
