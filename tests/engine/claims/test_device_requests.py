"""What each field of a claim and of a device means."""

import pytest
from msgspec.structs import replace

from gangsched.model.devices import (
    ClaimEntry,
    ClaimSpec,
    DeviceClaim,
    DeviceClass,
    DeviceConstraint,
    DeviceTaintRule,
    RequestPolicy,
)
from gangsched.model.nodes import Taint
from gangsched.model.tolerations import Toleration
from tests.engine.builders import GPU, group, node, pod
from tests.engine.devices import CLASSES, DRIVER, NIC, DeviceWorld, ask, claim, device, pool, rack_pool, spec

MIXED = pool("n0", device("big", model="big"), device("small", model="small"))


def test_a_gang_gets_all_its_devices_or_none():
    world = DeviceWorld().with_gpus(2).gang("resident", 1, ask(2)).run().gang("large", 4, ask(2)).run()
    assert (world.held("large"), world.reason("large")) == ([], "InsufficientCapacity")
    assert world.gang("small", 3, ask(2)).run().bound("small") == 3
    world.finish("resident").finish("small").run()
    assert world.nodes_of("large") == ["n0", "n0", "n1", "n1"]
    assert len(world.held("large")) == 8
    assert world.is_quiet()


def test_an_earlier_member_leaves_the_device_that_only_a_later_one_can_use():
    world = DeviceWorld(node("n0"), MIXED, group("g", 2))
    world.put(world.member("g-0", "g", ask(), cpu=2), world.member("g-1", "g", ask(model="big"))).run()
    assert (world.held("g-0"), world.held("g-1")) == (["n0/small"], ["n0/big"])


def test_only_the_newest_complete_and_valid_generation_of_a_pool_counts():
    emptied = replace(pool("n0", generation=2), name="newer")
    world = DeviceWorld(node("n0"), node("n1"), node("n2"), pool("n0", 2), emptied, pool("n1", 2, slice_count=2))
    world.put(pool("n2", device("twice"), device("twice"))).gang("g", 1, ask()).run()
    assert world.reason("g") == "ExceedsCluster"
    assert world.put(replace(pool("n1", slice_count=2), name="second")).run().nodes_of("g") == ["n1"]


def test_all_takes_every_device_of_a_node_on_which_none_is_taken():
    world = DeviceWorld().with_gpus(2).gang("one", 1, ask()).run().gang("all", 1, ask(None)).gang("more", 1, ask(None))
    assert (len(world.run().held("all")), world.nodes_of("all"), world.bound("more")) == (4, ["n1"], 0)


def test_first_available_takes_the_preferred_alternative_on_any_node():
    choice = (ask(model="big", name="gpu/big"), ask(2, name="gpu/small"))
    world = DeviceWorld(node("a"), pool("a", 2), node("n0"), pool("n0", device("big", model="big")))
    assert world.gang("first", 1, choice).run().held("first") == ["n0/big"]
    assert world.gang("second", 1, choice).run().held("second") == ["a/gpu-0", "a/gpu-1"]


def test_admin_access_ignores_holders_and_occupies_nothing():
    world = (
        DeviceWorld().with_gpus(1, each=1).gang("monitor", 2, ask(admin_access=True)).run().gang("g", 1, ask()).run()
    )
    assert (world.gang("later", 1, ask(None, admin_access=True)).run().bound("later"), world.bound("g")) == (1, 1)


@pytest.mark.parametrize(("is_distinct", "expected"), [(False, "n0/b"), (True, "n0/a")])
def test_a_constraint_ties_the_devices_of_one_claim(is_distinct, expected):
    gpus = pool("n0", device("none"), device("a", root="0"), device("b", root="1"))
    world = DeviceWorld(node("n0"), gpus, pool("n0", device("nic", root="1"), driver=NIC))
    wanted = spec(ask(), ask(of="nic"), constraints=[DeviceConstraint("x/root", is_distinct=is_distinct)])
    assert world.gang("g", 1, wanted).run().held("g") == [expected, "n0/nic"]


def test_a_half_of_a_partitionable_device_excludes_the_whole():
    parts = [
        device(name, model=name[:4], counters=(("gpu", "memory", size),))
        for name, size in (("full", 2), ("half1", 1), ("half2", 1))
    ]
    world = DeviceWorld(node("n0"), pool("n0", *parts, counters=(("gpu", "memory", 2),)))
    world.gang("half", 1, ask(model="half")).run().gang("whole", 1, ask(model="full")).run()
    assert (world.bound("half"), world.reason("whole")) == (1, "InsufficientCapacity")
    assert world.finish("half").run().held("whole") == ["n0/full"]


def test_a_shareable_device_serves_requests_until_its_capacity_is_used_up():
    shared = device("gpu", memory=80, policy=RequestPolicy(default=80, least=10, step=20), is_shareable=True)
    world = DeviceWorld(node("n0"), pool("n0", shared)).gang("g", 2, ask(capacity=(("memory", 25),))).run()
    assert [each.allocation.devices[0].share for each in world.all(DeviceClaim)] == [((f"{DRIVER}/memory", 30),)] * 2
    world.gang("large", 1, ask(capacity=(("memory", 25),))).gang("whole", 1, ask()).gang(
        "small", 2, ask(capacity=(("memory", 1),))
    ).run()
    assert [world.bound(each) for each in ("large", "whole", "small")] == [0, 0, 2]


def test_a_taint_from_a_slice_or_a_rule_needs_a_toleration():
    broken = Taint("broken", "NoSchedule")
    rule = DeviceTaintRule("rule", broken, driver=DRIVER, device="b")
    world = DeviceWorld(node("n0"), pool("n0", device("a", taints=(broken,)), device("b")), rule)
    world.gang("plain", 1, ask()).gang("tolerant", 1, ask(tolerations=(Toleration("broken", "Exists"),))).run()
    assert (world.held("plain"), world.held("tolerant")) == ([], ["n0/a"])
    assert world.remove(rule).run().held("plain") == ["n0/b"]


def test_a_shared_device_is_chosen_for_the_whole_gang():
    racks = {"a0": "a", "b0": "b", "b1": "b", "c0": "c", "c1": "c", "c2": "c"}
    world = DeviceWorld(rack_pool("a"), rack_pool("b"), claim("link", ask(of="nic")))
    for name, rack in racks.items():
        world.put(node(name, labels={"rack": rack}), pool(name, 1))
    assert world.gang("g", 2, "link", ask()).run().held("g") == ["b0/gpu-0", "b1/gpu-0", "rack-b/link-0"]
    world.remove("g-0").put(world.member("g-again", "g", "link", ask())).run()
    assert world.nodes_of("g") == ["b0", "b1"]
    assert world.finish("g").run().held() == []


def test_nodes_compete_for_the_devices_of_their_rack():
    world = DeviceWorld(rack_pool("a", 3), *(node(f"n{number}", cpu=1, labels={"rack": "a"}) for number in range(60)))
    assert world.gang("large", 50, ask(of="nic")).run().reason("large") == "ExceedsCluster"
    assert len(set(world.gang("g", 3, ask(of="nic")).run().held("g"))) == 3


def test_more_than_256_members_cannot_share_a_claim():
    world = DeviceWorld(node("n0", cpu=999, pods=999), pool("n0", 1), claim("one", ask())).gang("g", 257, "one").run()
    assert (world.reason("g"), "at most 256" in world.report("g").message) == ("Unsupported", True)
    assert world.gang("elastic", 258, "one", minimum=2).run().bound("elastic") == 256


def test_a_plain_request_uses_devices_where_the_node_does_not_advertise_it():
    world = DeviceWorld(replace(CLASSES[0], extended_resource=GPU), node("plugin", gpu=2), node("dra"), pool("dra", 2))
    world.submit("g", 2, gpu=2).run()
    assert (world.nodes_of("g"), world.held()) == (["dra", "plugin"], ["dra/gpu-0", "dra/gpu-1"])
    assert world.gang("claims", 1, ask()).run().bound("claims") == 0
    assert world.finish("g").run().nodes_of("claims") == ["dra"]


@pytest.mark.parametrize(
    ("wanted", "reason", "words"),
    [
        ("absent", "WaitingForDevices", "ResourceClaim absent does not exist"),
        (ask(of="tpu"), "WaitingForDevices", "DeviceClass tpu"),
        (ClaimSpec(unsupported="spec.devices.novel"), "Unsupported", "spec.devices.novel"),
        (ask(selectors=("device.attributes['x'].absent == 1",)), "InvalidSpec", "fails on the device"),
        (ask(selectors=("device.(",)), "Unsupported", "device selector"),
    ],
)
def test_a_claim_that_cannot_be_allocated_says_why(wanted, reason, words):
    world = DeviceWorld().with_gpus(1).gang("g", 1, wanted).gang("other", 1, ask()).run()
    assert (world.reason("g"), world.bound("other")) == (reason, 1)
    assert words in world.report("g").message
    assert world.is_quiet()


def test_a_gang_waits_for_its_class_and_for_the_claim_controller():
    world = DeviceWorld().with_gpus(1)
    early = pod("early", claims=tuple(world.entries(ask(of="any"))))
    assert "claim controller" in world.put(early).run().report("early").message
    assert world.put(world.claims.made_for(early)).run().bound("early") == 0
    assert world.put(DeviceClass("any")).run().bound("early") == 1


def test_a_claim_from_a_template_must_be_the_pods_own():
    world = DeviceWorld(claim("theirs", ask())).with_gpus(1)
    assert "not made for" in world.put(pod("p", claims=(ClaimEntry("theirs", "t"),))).run().report("p").message


def test_a_member_does_without_its_first_choice_if_the_next_would_get_nothing():
    wanted = spec(ask(of="nic", name="needed"), (ask(of="nic", name="spare/link"), ask(name="spare/gpu")))
    world = DeviceWorld(node("n0", labels={"rack": "a"}), pool("n0", 2), rack_pool("a", 2))
    assert world.gang("g", 2, wanted).run().held("g") == ["n0/gpu-0", "n0/gpu-1", "rack-a/link-0", "rack-a/link-1"]


def test_a_shared_claim_leaves_the_device_that_only_a_later_member_can_use():
    world = DeviceWorld(node("n0"), MIXED, group("g", 2), claim("shared", ask()))
    world.put(world.member("g-0", "g", "shared", cpu=2), world.member("g-1", "g", "shared", ask(model="big"))).run()
    assert (world.held("g-0"), world.held("g-1")) == (["n0/small"], ["n0/big", "n0/small"])
