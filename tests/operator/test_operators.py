"""The PodGroups and pods of each workload operator, and the ways in which operators react to our writes."""

import pytest

from tests.cluster.builders import COSCHEDULING, GPU, VOLCANO, foreign_crd, members, node, nodes, pod, pod_group
from tests.cluster.cluster import CAPACITY_REASONS
from tests.cluster.workloads import crd_of, lws_group, lws_pods, spark_driver, spark_executors, volcano_crd

CLAIMED = {"gangsched.io/queue": "default"}
GROUP_WRITES = r"^PATCH .*/podgroups/"
IN_VOLCANO = {"queue": "default", "priorityClassName": ""}

# The dialect, the scheduler that the pods name, and the PodGroup's fields beside minMember and minResources.
WHOLE_GANGS = {
    "training-operator": (COSCHEDULING, "gangsched", {}),
    "training-operator-volcano": (VOLCANO, "volcano", IN_VOLCANO),
    "trainer": (COSCHEDULING, "gangsched", {"scheduleTimeoutSeconds": 60}),
    "trainer-volcano": (VOLCANO, "gangsched", {"networkTopology": {"mode": "soft", "highestTierAllowed": 1}}),
    "mpi-operator": (COSCHEDULING, "gangsched", {"scheduleTimeoutSeconds": 0}),
    "mpi-operator-volcano": (VOLCANO, "volcano", {"queue": "hpc"}),
    "kuberay": (COSCHEDULING, "scheduler-plugins-scheduler", {}),
    # A RayJob's submitter is in minResources but not in minMember.
    "kuberay-volcano": (VOLCANO, "volcano", {**IN_VOLCANO, "minResources": {"cpu": 100}}),
}


@pytest.mark.parametrize("operator", WHOLE_GANGS)
async def test_an_operators_gang_starts_whole_or_not_at_all(cluster, stopped_scheduler, operator):
    dialect, name, spec = WHOLE_GANGS[operator]
    group = pod_group("train", 3, dialect=dialect, **{"minResources": {"cpu": 12, GPU: 16}, **spec})
    joining = {"dialect": dialect, "schedulerName": name, "restartPolicy": "OnFailure"}
    await cluster.create(crd_of(dialect), nodes(2, gpu=8), group)
    await cluster.create([pod("train-head", 4, group="train", **joining), *members("train", 2, 4, gpu=8, **joining)])
    await stopped_scheduler.start("--scheduler-name=gangsched", f"--scheduler-name={name}")
    await cluster.until_waiting("train", "ExceedsCluster")
    await cluster.until_status("train", dialect.kind, phase="Inqueue" if dialect is VOLCANO else "Pending")

    await cluster.create(node("no-gpus"))

    assert (await cluster.until_bound("train", 3))["train-head"] == "no-gpus"
    await cluster.until_status("train", dialect.kind, phase="Running", running=3)
    await cluster.finish("train-head", "train-0", "train-1")
    await cluster.until_status("train", dialect.kind, phase="Completed" if dialect is VOLCANO else "Finished")


@pytest.mark.parametrize(("dialect", "name"), [(COSCHEDULING, "gangsched"), (VOLCANO, "volcano")], ids=["x", "volcano"])
async def test_the_spark_operators_driver_waits_for_its_executors_room(cluster, stopped_scheduler, dialect, name):
    joining = {"dialect": dialect, "schedulerName": name}
    await cluster.create(crd_of(dialect), node("a", 1), *spark_driver("pi-pg", 5, **joining))
    await stopped_scheduler.start(f"--scheduler-name={name}")
    assert "4 cpu more for minResources" in (await cluster.until_event("pi-pg", "ExceedsCluster"))["note"]

    await cluster.create(node("b", 4))
    await cluster.until_bound("pi-pg", 1)
    await cluster.create(spark_executors("pi-pg", 2, **joining))

    await cluster.until_bound("pi-pg", 3)


async def test_spark_submit_may_send_a_group_with_an_empty_spec(cluster, stopped_scheduler):
    group, driver = spark_driver("pi-podgroup", 0, dialect=VOLCANO)
    await cluster.create(volcano_crd(), node("a"), group | {"spec": {}}, driver)
    await stopped_scheduler.start()
    await cluster.until_bound("pi-podgroup", 1)

    await cluster.create(spark_executors("pi-podgroup", 2, dialect=VOLCANO))

    await cluster.until_waiting("pi-podgroup", "InsufficientCapacity", bound=2)


async def test_a_leader_worker_set_creates_its_group_after_the_leader(cluster, stopped_scheduler):
    leader, *workers = lws_pods("serve-0-a")
    await cluster.create(volcano_crd(), nodes(3, gpu=8), leader)
    await stopped_scheduler.start()
    await cluster.until_waiting("serve-0", "PodGroupNotFound")
    await cluster.create(lws_group("serve-0-a", 3))
    await cluster.until_waiting("serve-0", "WaitingForMembers")

    await cluster.create(workers)

    await cluster.until_bound("serve-0", 3)


async def test_kuberays_pods_are_left_alone_without_its_scheduler_name(cluster, stopped_scheduler):
    pods = members("ray", 2, dialect=COSCHEDULING, schedulerName="scheduler-plugins-scheduler")
    await cluster.create(foreign_crd(COSCHEDULING), node("a"), pod_group("ray", 2, dialect=COSCHEDULING), pods)
    await stopped_scheduler.start()
    await stopped_scheduler.settle()
    assert stopped_scheduler.writes() == []


async def test_a_launcher_that_waits_for_its_workers_is_named_as_the_cause(cluster, stopped_scheduler):
    owner = {"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "name": "mpi", "uid": "0-1", "controller": True}
    words = {"operator-name": "mpi-operator", "job-name": "mpi", "job-role": "worker"}
    labels = {f"training.kubeflow.org/{key}": value for key, value in words.items()}
    workers = members("mpi", 2, dialect=COSCHEDULING, labels=labels)
    for worker in workers:
        worker["metadata"]["ownerReferences"] = [owner]
    await cluster.create(foreign_crd(COSCHEDULING), node("a"), pod_group("mpi", 3, dialect=COSCHEDULING), workers)
    await stopped_scheduler.start()
    assert "launcherCreationPolicy" in (await cluster.until_event("mpi", "WaitingForMembers"))["note"]


async def test_a_hard_network_topology_waits_until_it_is_given_a_node_label(cluster, stopped_scheduler):
    group = pod_group("train", 2, dialect=VOLCANO, networkTopology={"mode": "hard", "highestTierAllowed": 1})
    await cluster.create(volcano_crd(), nodes(2, 1, labels={"rack": "a"}), group, members("train", 2, dialect=VOLCANO))
    await stopped_scheduler.start()
    await cluster.until_waiting("train", "Unsupported")

    await cluster.patch(
        VOLCANO.kind, "train", {"metadata": {"annotations": {"gangsched.io/topology-required": "rack"}}}
    )

    await cluster.until_bound("train", 2)


@pytest.mark.parametrize("status_subresource", [False, True])
async def test_case_39_an_annotated_group_with_no_pods_is_inqueue(cluster, stopped_scheduler, status_subresource):
    ours, theirs = pod_group("ours", 2, dialect=VOLCANO, annotations=CLAIMED), pod_group("theirs", 2, dialect=VOLCANO)
    await cluster.create(foreign_crd(VOLCANO, status_subresource=status_subresource), node("a", 1), [ours, theirs])
    await stopped_scheduler.start()
    await cluster.until_status("ours", VOLCANO.kind, phase="Inqueue")

    await cluster.create(members("ours", 2, dialect=VOLCANO))
    await cluster.until_waiting("ours", CAPACITY_REASONS)
    await stopped_scheduler.settle()

    # One write in all, so the phase was never Pending in between.
    assert len(stopped_scheduler.writes(GROUP_WRITES)) == 1
    assert "status" not in await cluster.get(VOLCANO.kind, "theirs")


async def test_case_39_volcanos_scheduler_name_makes_every_group_with_no_pods_ours(cluster, stopped_scheduler):
    await cluster.create(volcano_crd(), pod_group("train", 2, dialect=VOLCANO) | {"status": {"phase": "Pending"}})
    await stopped_scheduler.start("--scheduler-name=gangsched", "--scheduler-name=volcano")
    assert await cluster.until_status("train", VOLCANO.kind, phase="Inqueue") == {"phase": "Inqueue"}


@pytest.mark.parametrize("dialect", [COSCHEDULING, VOLCANO], ids=["x", "volcano"])
async def test_case_42_a_careless_min_resources_costs_one_warning(cluster, stopped_scheduler, dialect):
    async def rewrites_cause_no_write():
        await stopped_scheduler.settle(0.75)
        before = stopped_scheduler.writes()
        for cpu in (200, 2, 200, 2):
            await cluster.patch(dialect.kind, "train", {"spec": {"minResources": {"cpu": cpu}}})
        await stopped_scheduler.settle(0.75)
        return stopped_scheduler.writes() == before

    group = pod_group("train", 2, dialect=dialect, minResources={"cpu": 2})
    await cluster.create(crd_of(dialect), node("a", gpu=8), group, members("train", 3, gpu=8, dialect=dialect))
    await stopped_scheduler.start()
    await cluster.until_waiting("train", "ExceedsCluster")
    assert await rewrites_cause_no_write()

    await cluster.create(node("b", gpu=8))
    await cluster.until_waiting("train", CAPACITY_REASONS, bound=2)
    await cluster.until_status("train", dialect.kind, running=2)
    assert await rewrites_cause_no_write()

    warnings = [each["note"] for each in await cluster.events("train") if each["reason"] == "MinResourcesIncomplete"]
    assert [GPU in note for note in warnings] == [True]


async def test_a_status_that_an_operator_wipes_is_written_again(cluster, stopped_scheduler):
    await cluster.create(volcano_crd(), pod_group("train", 2, dialect=VOLCANO, annotations=CLAIMED))
    await stopped_scheduler.start()
    await cluster.until_status("train", VOLCANO.kind, phase="Inqueue")

    await cluster.patch(VOLCANO.kind, "train", {"status": None})

    await cluster.until_status("train", VOLCANO.kind, phase="Inqueue")
    assert len(stopped_scheduler.writes(GROUP_WRITES)) == 2
