"""Gangs that arrive in stages, at their full length on the virtual clock."""

import pytest

from gangsched.manifests.dialects.volcano import VOLCANO
from gangsched.model.nodes import Taint
from gangsched.model.reasons import Purpose
from gangsched.model.shapes import NodeFilter
from gangsched.model.tolerations import Toleration
from tests.engine.builders import GPU, amounts, group, in_replica, node, on_nodes, pod, term
from tests.engine.world import World

RACK = "example.com/rack"


def machines(count=4, **options):
    return [node(f"node-{number}", **{"gpu": 8, **options}) for number in range(count)]


def spark(name, cpu, **options):
    return group(name, 1, min_resources=amounts(cpu), **options), pod(f"{name}-driver", name)


def executors(name, count, cpu=2, **options):
    return [pod(f"{name}-exec-{number}", name, cpu=cpu, **options) for number in range(count)]


def replica(name="serve", size=4, topology=None, **options):
    """The pods of one LeaderWorkerSet group, leader first."""
    options = {"gpu": 8, "dialect": VOLCANO, "finite": False, **options}
    stages = (in_replica(size, number, topology=topology) for number in range(size))
    return [pod(f"{name}-{number}", name, membership=stage, **options) for number, stage in enumerate(stages)]


def replica_group(name="serve", minimum=1, **options):
    return group(name, minimum, dialect=VOLCANO, **{"min_resources": amounts(4, 32), **options})


def reserved(world, gang, resource="cpu"):
    reservation = world.reservation(gang)
    return (
        {name: each[resource] for name, each in reservation.amounts.items() if resource in each} if reservation else {}
    )


def test_the_room_for_members_to_come_moves_when_its_node_goes_and_is_found_again():
    world = World(node("a", 1), node("b", 4), node("c", 8), *spark("job", 5)).run()
    assert reserved(world, "job") == {"b": 4000}
    assert reserved(world.remove(world.node("b")).run(), "job") == {"c": 4000}
    assert reserved(world.remove(world.node("c")).run(), "job") == {}
    assert reserved(world.put(node("d", 4)).run(), "job") == {"d": 4000}


def test_the_timeout_starts_when_the_driver_is_ready():
    world = World(node("a"), *spark("job", 8))
    world.ready_at_once = False
    world.run().submit("other", 1).run(600)
    assert (world.bound("job"), world.reason("other")) == (1, "BehindReservation")

    world.change("job-driver", phase="Running", ready_at=world.now).run(59)
    assert world.bound("other") == 0
    assert world.run(2).bound("other") == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_a_driver_that_is_never_ready_reserves_room_for_an_hour_and_the_timeout(restarts):
    world = World(node("a"), *spark("job", 8))
    world.ready_at_once = False
    world.run().submit("other", 1).run(1800)
    if restarts:
        world.restart()
    assert world.run(1855).bound("other") == 0
    assert world.run(10).bound("other") == 1
    assert world.bound("job") == 1


def test_a_lapsed_reservation_stays_lapsed_after_a_restart():
    world = World(node("a"), *spark("job", 8)).run(61)
    world.restart()
    assert world.submit("other", 7).run().bound("other") == 7


def test_the_reservation_shrinks_as_executors_bind_and_ends_with_the_last():
    world = World(node("a", 16), *spark("job", 7)).run()
    for executor, left in zip(executors("job", 3), [{"a": 4000}, {"a": 2000}, {}], strict=True):
        assert reserved(world.put(executor).run(), "job") == left
    assert world.is_quiet()


def test_the_reservation_leaves_whole_nodes_to_others():
    world = World(*machines(3), *spark("job", 5)).run()
    assert list(reserved(world, "job")) == world.nodes_of("job")


def test_executors_are_not_surplus_though_min_resources_understates_their_memory():
    gib = 2**30
    world = World(node("a", 5, memory=64 * gib), group("job", 1, min_resources=amounts(5, memory=3 * gib)))
    world.put(pod("job-driver", "job", requests={"memory": 2 * gib})).run(61)

    world.submit("other", 2, cpu=2).put(*executors("job", 2, requests={"memory": 2 * gib})).run()

    assert (world.bound("job"), world.bound("other")) == (3, 0)


def test_executors_with_a_resource_that_min_resources_omits_are_warned_of():
    world = World(*machines(1), *spark("job", 5)).run().put(*executors("job", 2, gpu=1)).run()
    assert [GPU in each.message for _, each in world.events if each.reason == "MinResourcesIncomplete"] == [True]


def test_rewriting_min_resources_neither_prolongs_the_reservation_nor_keeps_changing_it():
    world = World(node("a"), *spark("job", 8)).run()
    seen = []
    for cpu in (7, 8) * 5:
        seen.append(reserved(world.change(world.group("job"), min_resources=amounts(cpu)).run(5), "job"))
    assert seen == [{"a": 6000}] * 10
    assert reserved(world.run(11), "job") == {}


def test_a_driver_that_ends_frees_the_reservation_at_once():
    world = World(node("a"), *spark("job", 8)).run().submit("other", 8).run()
    assert world.finish("job", "Failed").run().bound("other") == 8


def test_a_driver_in_a_pool_without_gpus_reserves_them_elsewhere():
    taint = Taint(GPU, "", "NoSchedule")
    world = World(node("small", labels={"pool": "drivers"}), *machines(1, taints=[taint]))
    world.put(group("job", 1, min_resources=amounts(3, 8)), pod("job-driver", "job", nodes=on_nodes(pool="drivers")))
    assert reserved(world.run(), "job", GPU) == {"node-0": 8}

    tolerant = NodeFilter(tolerations=(Toleration(GPU, "Exists"),))
    assert world.put(*executors("job", 1, gpu=8, nodes=tolerant)).run().bound("job") == 2


@pytest.mark.parametrize("wanted", [amounts(9), amounts(10**30), amounts(1, **{"example.com/fpga": 1})])
def test_min_resources_beyond_the_cluster_is_named(wanted):
    world = World(node("a"), group("job", 1, min_resources=wanted), pod("job-driver", "job")).run()
    assert world.reason("job") == "ExceedsCluster"
    assert "minResources" in world.report("job").message


def test_a_leaders_min_resources_beyond_the_cluster_is_no_fault():
    world = World(*machines(), replica_group(min_resources=amounts(10**30)), replica()[0]).run()
    assert world.reason("serve") == "ExceedsCluster"


@pytest.mark.parametrize("restarts", [False, True])
def test_case_40_room_is_reserved_for_workers_that_come_after_75_seconds(restarts):
    leader, *workers = replica()
    world = World(*machines(), replica_group(), leader)
    world.ready_at_once = False
    world.run().submit("backlog", 1, gpu=8).run(75)
    if restarts:
        world.restart()
    world.change(leader, phase="Running", ready_at=world.now).put(*workers[:2]).run(5)
    assert (world.bound("serve"), world.bound("backlog")) == (1, 0)

    assert world.put(workers[2]).run().bound("serve") == 4
    assert world.reservation("serve") is None
    assert world.condition("serve", "Scheduled").holds


def test_a_leader_with_no_pod_group_reserves_room_until_the_timeout_after_it_is_ready():
    leader = pod("serve-0", gpu=8, min_member=1, membership=in_replica(4, 0))
    world = World(*machines(), leader)
    world.ready_at_once = False
    world.run(75).change(leader, phase="Running", ready_at=world.now).run(59)
    assert len(reserved(world, "LeaderWorkerSet/serve/0", GPU)) == 3
    assert world.run(2).reservation("LeaderWorkerSet/serve/0") is None


def test_room_for_workers_is_found_in_pieces_of_their_size():
    world = World(*machines(8, gpu=4), node("large", gpu=8), replica_group(), replica()[0]).run()
    assert (world.bound("serve"), world.reason("serve")) == (0, "ExceedsCluster")


def test_a_worker_that_exists_corrects_the_guess_at_its_size():
    leader, worker = replica(gpu=0)[0], replica()[1]
    world = World(*machines(), replica_group(min_resources=amounts(4)), leader).run()
    assert reserved(world, "serve", GPU) == {}
    assert list(reserved(world.put(worker).run(), "serve", GPU).values()) == [8, 8, 8]


def test_workers_too_large_for_the_leaders_pool_keep_their_room_through_a_restart():
    leader = replica(gpu=0, nodes=on_nodes(pool="leaders"))[0]
    world = World(node("small", 2, labels={"pool": "leaders"}), *machines(3, gpu=0))
    before = reserved(world.put(replica_group(min_resources=amounts(25)), leader).run(), "serve")
    world.restart()
    assert reserved(world.run(), "serve") == before == {"node-0": 8000, "node-1": 8000, "node-2": 8000}


def test_after_a_restart_an_amount_does_not_take_the_room_of_whole_workers():
    world = World(*machines(3, cpu=2), group("job", 1, min_resources=amounts(3)))
    world.put(replica_group(min_resources=amounts(3, 24)), replica(size=3)[0]).run().put(pod("job-driver", "job")).run()
    world.restart()
    world.submit("other", 1).run()
    assert list(reserved(world, "serve", GPU).values()) == [8, 8]
    assert (sum(reserved(world, "job").values()), world.bound("other")) == (2000, 0)


def test_a_constraint_that_keeps_leaders_apart_does_not_bar_their_workers():
    apart = {"labels": {"role": "leader"}, "anti_affinity": (term(RACK, role="leader"),)}
    world = World(*machines(labels={RACK: "a"}), replica_group(), replica(**apart)[0]).run()
    assert world.bound("serve") == 1


@pytest.mark.parametrize("group_goes_first", [False, True])
@pytest.mark.parametrize("minimum", [1, 4])
@pytest.mark.parametrize("successor", ["serve", "serve-v2"])
def test_case_43_a_group_that_is_made_again_keeps_its_room_and_age(successor, minimum, group_goes_first):
    pods, first = replica(), replica_group(minimum=minimum)
    world = World(*machines(), first, *pods).run(10).submit("backlog", 1, gpu=8).run(10)
    age = world.report("serve").queued_since
    for going in [pods[2], first, *pods[:2], pods[3]] if group_goes_first else [pods[2], *pods[:2], pods[3], first]:
        if going is not first:
            world.change(going, deleted=world.now + 2)
        else:
            world.remove(going)
        world.run(0.5)
    world.run(3)

    leader, *workers = replica(successor)
    world.ready_at_once = False
    world.put(leader).run(1).put(replica_group(successor, minimum)).run(75 if minimum == 1 else 1)
    assert world.bound("backlog") == 0
    world.put(*workers).run()

    assert (world.bound(successor), world.bound("backlog")) == (4, 0)
    assert world.report(successor).queued_since == age
    assert list(world.state.reservations) == []


@pytest.mark.parametrize("timeout", [None, 10])
def test_room_kept_for_a_group_that_never_returns_lapses(timeout):
    pods, first = replica(), replica_group(minimum=4, timeout=timeout)
    world = World(*machines(), first, *pods).run().submit("backlog", 4, gpu=8).run()
    world.remove(first).run().remove(*pods).run()
    assert world.reservation("serve").purpose is Purpose.LOST_MEMBER

    assert world.run((timeout or 60) - 1).bound("backlog") == 0
    assert world.run(2).bound("backlog") == 4
    assert {key.name for key in world.state.gangs} == {"backlog"}


def test_a_successor_that_starts_elsewhere_frees_the_room_of_the_old_group():
    pods, first = replica(), replica_group(minimum=4)
    world = World(*machines(8), first, *pods).run()
    world.remove(pods[0], first).run().put(replica_group("serve-v2", 4), *replica("serve-v2")).run()
    world.remove(*pods[1:]).submit("backlog", 4, gpu=8).run()
    assert (world.bound("serve-v2"), world.bound("backlog")) == (4, 4)
