"""Quota, reservations, backfill and preemption count devices like anything else."""

import pytest
from msgspec.structs import replace

from gangsched.model.pods import Membership
from gangsched.model.queues import GangQueue
from gangsched.model.workloads import Template, Workload
from tests.engine.builders import GPU, controller, group, node, pod
from tests.engine.devices import CLASSES, GPUS, DeviceWorld, ask, claim, device, pool, rack_pool

MIXED = pool("n0", device("big", model="big"), device("big2", model="big"), *pool("n0", 2).devices)
IN_TEAM = {"queue": "team"}


def used(world):
    return dict(world.queues["team"].used).get(GPUS, 0)


def test_a_shared_claim_is_charged_once_and_admin_access_never():
    world = DeviceWorld(GangQueue("team", limit=((GPUS, 3),)), claim("shared", ask(2))).with_gpus(2)
    world.gang("g", 3, "shared", group=IN_TEAM).gang("admin", 1, ask(None, admin_access=True), group=IN_TEAM).run()
    assert (world.bound("g"), world.bound("admin"), used(world)) == (3, 1, 2)
    assert world.gang("over", 1, ask(2), group=IN_TEAM).run().reason("over") == "QuotaExceeded"
    assert used(world.change("g-0", phase="Succeeded").run()) == 2
    world.restart()
    assert (used(world.run()), world.bound("over")) == (2, 0)


def test_all_and_first_available_are_charged_what_they_get():
    world = DeviceWorld(GangQueue("team", limit=((GPUS, 3),))).with_gpus(2)
    assert world.gang("all", 1, ask(None), group=IN_TEAM).run().reason("all") == "QuotaExceeded"
    world.gang("choosy", 2, (ask(2, name="gpu/two"), ask(name="gpu/one")), group=IN_TEAM).run(10)
    assert (world.bound("choosy"), used(world), world.held("all")) == (2, 3, [])


def test_a_class_is_charged_as_its_extended_resource_by_any_name():
    world = DeviceWorld(replace(CLASSES[0], extended_resource=GPU), GangQueue("team", limit=((GPU, 2),))).with_gpus(1)
    world.gang("claim", 1, ask(), group=IN_TEAM).submit("alias", 1, group=IN_TEAM, requests={GPUS: 1}).run()
    assert len(world.held()) == 2
    assert world.submit("plain", 1, group=IN_TEAM, gpu=1).run().reason("plain") == "QuotaExceeded"


def test_a_starving_gang_reserves_the_very_devices_that_it_needs():
    world = DeviceWorld(node("n0"), MIXED, reserve_after=10).gang("blocker", 1, ask(model="big")).run()
    world.gang("starving", 2, ask(model="big")).run(20)
    assert world.gang("rival", 1, ask(model="big")).run().reason("rival") == "BehindReservation"
    assert world.gang("modest", 1, ask()).run().held("modest") == ["n0/gpu-0"]
    assert world.finish("blocker").run().bound("starving") == 2


def test_a_short_gang_backfills_reserved_devices():
    world = DeviceWorld(node("n0"), MIXED, reserve_after=10).gang(
        "blocker", 1, ask(model="big"), group={"runtime": 900}
    )
    world.run().gang("starving", 2, ask(model="big")).run(20)
    world.gang("long", 1, ask(model="big"), group={"runtime": 2000}).gang(
        "short", 1, ask(model="big"), group={"runtime": 60}
    )
    assert (world.run().bound("long"), world.bound("short")) == (0, 1)


def test_a_promised_start_does_not_move_while_a_claim_outlives_its_pod():
    world = DeviceWorld(reserve_after=10).with_gpus(2).gang("blocker", 2, ask(2), group={"runtime": 100}).run()
    world.gang("long", 1, ask(4), group={"runtime": 9000}).run().gang("starving", 1, ask(4)).run(99)
    world.claims.has_controller = False
    world.finish("blocker").run().claims.free(world.pod("blocker-0"))
    assert world.gang("filler", 1, ask(2), group={"runtime": 3000}).run().bound("filler") == 0
    world.claims.free(world.pod("blocker-1"))
    assert world.run().bound("starving") == 1


def test_only_the_holder_of_the_wanted_device_is_preempted():
    world = DeviceWorld(node("n0"), MIXED).gang("a", 1, ask(model="big")).gang("b", 1, ask(model="big")).run(5)
    world.gang("young", 1, ask(model="small")).run(5).gang("urgent", 1, ask(model="big"), priority=9).run(1)
    assert (world.bound("urgent"), world.bound("young"), len(world.evicted)) == (1, 1, 1)


def test_a_preemptor_waits_for_the_claims_of_its_victims_and_evicts_no_more():
    world = DeviceWorld().with_gpus(2)
    for number in range(8):
        world.gang(f"low{number}", 1, ask()).run(1)
    pods, world.claims.has_controller = world.all(type(world.pod("low0-0"))), False
    world.gang("urgent", 1, ask(3), priority=9).run(20)
    assert (len(world.evicted), world.reason("urgent")) == (3, "Preempting")
    world.gang("rival", 1, ask())
    for each in pods:
        if each.name in world.evicted:
            world.claims.free(each)
            world.run()
    assert (world.bound("urgent"), world.bound("rival"), len(world.evicted)) == (1, 0, 3)


def test_a_device_is_preempted_from_another_node_of_the_rack():
    nodes = (node(name, cpu=cpu, labels={"rack": "a"}) for name, cpu in (("a", 1), ("b", 8)))
    world = DeviceWorld(rack_pool("a"), *nodes).gang("low", 1, ask(of="nic")).run(5)
    assert (
        world.nodes_of("low"),
        world.gang("urgent", 1, ask(of="nic"), cpu=8, priority=9).run(1).nodes_of("urgent"),
    ) == (["a"], ["b"])


def test_a_guarantee_of_devices_is_reclaimed():
    world = DeviceWorld(GangQueue("team", guaranteed=((GPUS, 4),)), GangQueue("other")).with_gpus(2)
    world.gang("a", 2, ask(2), group={"queue": "other"}).gang("b", 2, ask(2), group={"queue": "other"}).run(5)
    assert (world.gang("owner", 2, ask(2), group=IN_TEAM).run(1).bound("owner"), len(world.evicted)) == (2, 2)


def test_devices_that_wait_for_a_driver_are_taken_over_without_an_eviction():
    world = DeviceWorld(node("n0"), pool("n0", device("slow", binding_conditions=("Attached",))))
    world.claims.has_drivers = False
    world.gang("low", 1, ask()).run(5).gang("urgent", 1, ask(), priority=9).run(1)
    assert (world.held("urgent"), world.held("low"), world.evicted) == (["n0/slow"], [], [])


@pytest.mark.parametrize("priority", [0, 9])
def test_a_lost_members_very_device_is_kept_as_if_it_still_ran(priority):
    world = DeviceWorld(node("n0"), MIXED).gang("g", 2, ask(model="big")).run(5)
    world.remove("g-0").gang("rival", 1, ask(model="big"), priority=priority).gang("modest", 1, ask()).run(1)
    assert (world.bound("rival"), world.held("modest"), world.evicted) == (bool(priority), ["n0/gpu-0"], [])
    assert world.put(world.member("g-again", "g", ask(model="big"))).run().bound("g") == 2 - bool(priority)


@pytest.mark.parametrize("moment", ["allocating", "running", "restarted"])
def test_the_devices_of_members_to_come_are_kept(moment):
    world = DeviceWorld(node("n0"), MIXED)
    head, worker = (pod("", claims=tuple(world.entries(ask(model=each)))) for each in ("small", "big"))
    templates = Template("head", 1, 1, head), Template("worker", 2, 2, worker, after=("head",))
    world.put(workload := Workload("w", "default", "JobSet", "w", templates), group("g", 3))

    def member(name, template, model):
        membership = Membership(controller(workload), template)
        return world.member(name, "g", ask(model=model), controller=controller(workload), membership=membership)

    world.manual = moment == "allocating"
    world.put(member("head", "head", "small")).run()
    world.manual = False
    if moment == "restarted":
        world.restart()
    assert world.run().gang("rival", 1, ask(model="big")).run().reason("rival") == "BehindReservation"
    while world.pending:
        world.carry_out(world.pending.pop())
    world.run().put(member("first", "worker", "big")).run()
    assert world.put(member("second", "worker", "big")).run().bound("g") == 3


def test_under_a_limit_too_a_shared_claim_leaves_the_device_that_a_later_member_needs():
    gpus = pool("n0", device("big", model="big"), device("small", model="small"))
    world = DeviceWorld(node("n0"), gpus, GangQueue("team", limit=((GPUS, 2),)), claim("shared", ask()))
    world.put(group("g", 2, **IN_TEAM), world.member("g-0", "g", "shared", cpu=2))
    assert (world.put(world.member("g-1", "g", "shared", ask(model="big"))).run().bound("g"), used(world)) == (2, 2)
