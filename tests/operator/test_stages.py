"""Gangs whose first member must run before the others are created. The long waits are in tests/engine."""

import pytest

from gangsched.sandbox.pod_life import READY_SECONDS
from tests.cluster.builders import COSCHEDULING, GPU, OURS, VOLCANO, foreign_crd, gang, node, nodes, pod, squatter
from tests.cluster.cluster import condition
from tests.cluster.waiting import eventually
from tests.cluster.workloads import (
    LWS,
    NEVER_READY,
    lasting,
    lws_group,
    lws_pods,
    spark_driver,
    spark_executors,
    volcano_crd,
)

RACK = "example.com/rack"


@pytest.fixture
async def scheduler(cluster, stopped_scheduler):
    await cluster.create([foreign_crd(COSCHEDULING), volcano_crd()])
    await stopped_scheduler.start()
    return stopped_scheduler


async def until_held(cluster, name, purpose):
    """Without a PodGroup of ours, the oldest member tells of the reservation."""

    async def check():
        found = condition(await cluster.get("Pod", name), "gangsched.io/Reserved")
        assert (found.get("status"), found.get("reason")) == ("True", purpose)
        return found["message"]

    return await eventually(check)


async def test_two_drivers_do_not_both_start_where_one_applications_executors_fit(cluster, scheduler):
    await cluster.create(nodes(2, cpu=5), *spark_driver("first", 7), *spark_driver("second", 7))
    await cluster.until_bound("first", 1)
    await cluster.until_event("second", "BehindReservation")
    assert "holds 6 cpu" in await until_held(cluster, "first-driver", "MembersToCome")

    await cluster.create(spark_executors("first", 3))
    await cluster.until_bound("first", 4)
    assert "second-driver" not in scheduler.binds()

    await cluster.finish(*await cluster.placement("first"))
    await cluster.until_bound("second", 1)


async def test_only_executors_beyond_min_resources_are_surplus(cluster, scheduler):
    await cluster.create(node("a", 7), *spark_driver("job", 5, annotations=lasting(1)))
    await cluster.until_bound("job", 1)
    await cluster.create(squatter("squatter", "a", 6), gang("other", 2))
    await cluster.until_waiting("other", "InsufficientCapacity")
    await cluster.create(spark_executors("job", 3))
    await cluster.until_waiting("job", "InsufficientCapacity", bound=1)

    await cluster.delete("Pod", "squatter", force=True)

    await cluster.until_bound("other", 2)
    assert (await cluster.until_bound("job", 3)).keys() == {"job-driver", "job-exec-0", "job-exec-1"}


async def test_the_hold_lapses_and_the_driver_stays(cluster, scheduler):
    await cluster.create(node("a"), *spark_driver("job", 4, dialect=OURS, annotations=lasting(1) | NEVER_READY))
    assert (await cluster.until_condition("job", "Reserved"))["reason"] == "MembersToCome"
    await cluster.create(pod("other"))
    await scheduler.settle()
    await cluster.until_waiting("other", "BehindReservation")

    await cluster.patch("Pod", "job-driver", {"metadata": {"annotations": {READY_SECONDS: "0"}}})

    await cluster.until_bound("other", 1)
    await cluster.until_condition("job", "Reserved", holds=False)
    assert scheduler.evictions() == []


async def test_holds_survive_a_restart(cluster, scheduler):
    leader, *workers = lws_pods("serve-0-a")
    await cluster.create(nodes(3, cpu=2, gpu=8), lws_group("serve-0-a", 1), leader)
    await cluster.until_bound("serve-0", 1)
    await cluster.create(*spark_driver("job", 3))
    await cluster.until_bound("job", 1)

    await scheduler.crash()
    await cluster.create(pod("other"))
    await scheduler.start()

    await cluster.until_waiting("other", "BehindReservation")
    await cluster.create([*workers, *spark_executors("job", 2, cpu=1)])
    await cluster.until_bound("serve-0", 3)
    await cluster.until_bound("job", 3)


async def test_case_40_workers_that_come_once_the_leader_is_ready_bind_together(cluster, scheduler):
    leader, *workers = lws_pods("serve-0-a", annotations=lasting(30) | NEVER_READY)
    await cluster.create(nodes(3, gpu=8), leader, lws_group("serve-0-a", 1))
    assert f"16 {GPU}" in await until_held(cluster, "serve-0", "MembersToCome")
    await cluster.create(pod("backlog", gpu=8))
    await cluster.until_waiting("backlog", "BehindReservation")

    await cluster.patch("Pod", "serve-0", {"metadata": {"annotations": {READY_SECONDS: "0"}}})
    await cluster.create(workers[0])
    await cluster.until_waiting("serve-0", "WaitingForMembers", bound=1)
    await cluster.create(workers[1])

    await cluster.until_bound("serve-0", 3)
    await cluster.until_status("serve-0-a", VOLCANO.kind, phase="Running")
    assert "backlog" not in scheduler.binds()


async def test_case_41_an_exclusive_leader_binds_alone_in_a_rack_that_holds_its_group(cluster, scheduler):
    def replica(index, **options):
        key = f"{LWS}group-key"

        def in_rack(*expressions):
            rule = {"labelSelector": {"matchExpressions": list(expressions)}, "topologyKey": RACK}
            return {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}

        own = {"key": key, "operator": "In", "values": [f"key-{index}"]}
        others = in_rack({"key": key, "operator": "Exists"}, own | {"operator": "NotIn"})
        return lws_pods(
            f"serve-{index}-a",
            index=index,
            labels={key: f"key-{index}"},
            annotations={f"{LWS}exclusive-topology": RACK},
            affinity={"podAffinity": in_rack(own), "podAntiAffinity": others},
            **options,
        )

    racks = {"small": 2, "large": 6}
    await cluster.create([node(f"{r}-{n}", gpu=8, labels={RACK: r}) for r, size in racks.items() for n in range(size)])
    await cluster.create(replica(0)[0], lws_group("serve-0-a", 3))
    assert (await cluster.until_bound("serve-0", 1))["serve-0"].startswith("large-")

    await cluster.create(replica(1)[0], lws_group("serve-1-a", 3), replica(0, nodeSelector={RACK: "large"})[1:])

    await cluster.until_bound("serve-0", 3)
    await cluster.until_waiting("serve-1", "InsufficientCapacity")


async def test_case_42_a_leaders_gpus_count_though_min_resources_omits_them(cluster, scheduler):
    leader = lws_pods("serve-0-a")[0]
    await cluster.create(nodes(2, gpu=8), leader, lws_group("serve-0-a", 1, with_gpus=False))
    await cluster.until_waiting("serve-0", "ExceedsCluster")
    assert GPU in (await cluster.until_event("serve-0-a", "MinResourcesIncomplete"))["note"]

    await cluster.create(node("third", gpu=8))

    assert f"16 {GPU}" in await until_held(cluster, "serve-0", "MembersToCome")


@pytest.mark.parametrize("successor", ["serve-0-a", "serve-0-b"])
async def test_case_43_a_group_that_is_made_again_keeps_its_room(cluster, scheduler, successor):
    await cluster.create(nodes(3, gpu=8), lws_group("serve-0-a", 3), lws_pods("serve-0-a"))
    await cluster.until_bound("serve-0", 3)
    await cluster.create(pod("backlog", gpu=8))
    await cluster.until_waiting("backlog", "InsufficientCapacity")

    await cluster.delete("Pod", "serve-0-2")
    await cluster.delete(VOLCANO.kind, "serve-0-a")
    await cluster.delete("Pod", "serve-0", "serve-0-1")
    await cluster.until_gone("serve-0")
    await scheduler.settle()
    leader, *workers = lws_pods(successor)
    await cluster.create(leader, lws_group(successor, 3), workers)

    await cluster.until_bound("serve-0", 3)
    assert "backlog" not in scheduler.binds()


async def test_room_kept_for_a_deleted_group_lapses(cluster, scheduler):
    await cluster.create(nodes(3, gpu=8), lws_group("serve-0-a", 3), lws_pods("serve-0-a", annotations=lasting(1)))
    await cluster.until_bound("serve-0", 3)
    await cluster.create(gang("backlog", 3, gpu=8))

    await cluster.delete(VOLCANO.kind, "serve-0-a")
    await cluster.delete("Pod", "serve-0", "serve-0-1", "serve-0-2")

    assert len(await cluster.until_bound("backlog", 3)) == 3
