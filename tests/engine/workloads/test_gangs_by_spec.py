"""A workload is a gang by its own spec, and starts only if all its stages fit."""

import pytest
from msgspec.structs import replace

from gangsched.model.workloads import WatchedKind
from tests.engine.builders import group, pod
from tests.engine.workloads.operators import RACK, Operated, jobs, template
from tests.manifests.workloads import samples


def racks(world, prefix):
    return {world.node(name).labels[RACK] for name in world.nodes_of(prefix)}


def replicas(count):
    return {"replicas": count, "template": template()}


FIVE_PODS = {
    "JobSet": {"replicatedJobs": [jobs("d", 1), jobs("w", 2, replicas=2)]},
    "LeaderWorkerSet": {"replicas": 1, "leaderWorkerTemplate": {"size": 5, "workerTemplate": template()}},
    "PyTorchJob": {"pytorchReplicaSpecs": {"Master": replicas(1), "Worker": replicas(4)}},
    "TFJob": {"tfReplicaSpecs": {"PS": replicas(2), "Worker": replicas(3)}},
    "MPIJob": {"mpiReplicaSpecs": {"Launcher": replicas(1), "Worker": replicas(4)}},
    "RayCluster": {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [{"groupName": "w", **replicas(4)}]},
}


@pytest.mark.parametrize("kind", FIVE_PODS)
def test_the_scheduler_name_alone_makes_a_gang(kind):
    world = Operated(5, pod("other", gpu=8)).run().launch(kind, "a", **FIVE_PODS[kind]).run(600)
    assert world.bound("a") == 0
    assert world.finish("other").run().bound("a") == 5


def test_a_plain_job_stays_pod_by_pod_unless_it_asks_for_all():
    whole = template(annotations={"gangsched.io/min-member": "all"}, restartPolicy="Never")
    world = Operated(3).launch("Job", "a", parallelism=4, completions=4, template=whole).run()
    assert (world.bound("a"), world.reason("Job/a")) == (0, "ExceedsCluster")
    plain = template(restartPolicy="Never")
    assert world.launch("Job", "b", parallelism=4, completions=4, template=plain).run().bound("b") == 3


def test_a_pod_group_overrides_the_spec():
    assert Operated(3, group("g", 2)).job_set("a", jobs("w", 4, group="g")).run().bound("a") == 3


def test_a_pod_that_is_seen_before_its_workload_does_not_start_alone():
    late = Operated(0).job_set("a", jobs("w", 2)).run()
    first, second = (replace(each, unscheduled=None) for each in late.pods("a"))
    world = Operated(2, WatchedKind("JobSet"), first).run(10)
    assert (world.bound("a"), world.put(late.workload("a")).run().bound("a")) == (0, 0)
    assert world.put(second).run().bound("a") == 2


@pytest.mark.parametrize("with_group", [False, True])
def test_case_48_each_exclusive_leader_binds_in_a_rack_that_holds_its_whole_job(with_group):
    world = Operated(6, *(pod(f"in{n}", gpu=8, node=f"n{n}") for n in (0, 2)), *[group("g", 4)] * with_group)
    exclusive = {"alpha.jobset.sigs.k8s.io/exclusive-topology": RACK}
    world.job_set("a", jobs("w", 2, replicas=2, group="g" if with_group else None), annotations=exclusive).run()
    assert world.bound("a") == 0
    world.finish("in2").run()
    first, second = ({*racks(world, f"a-w/{n}/leader"), *racks(world, f"a-w/{n}")} for n in range(2))
    assert (world.bound("a"), len(first), first | second) == (4, 1, {"r1", "r2"})


@pytest.mark.parametrize("with_groups", [False, True])
@pytest.mark.parametrize("restarts", [False, True])
def test_case_52_one_staged_job_set_runs_whole_and_then_the_other(with_groups, restarts):
    world = Operated(8)
    for name in "ab":
        driver, workers = (f"{name}d", f"{name}w") if with_groups else (None, None)
        world.put(*([group(driver, 1), group(workers, 7)] if with_groups else []))
        world.job_set(name, jobs("d", 1, group=driver), jobs("w", 7, after=["d"], group=workers))
    world.settle(until=lambda: world.binds)
    if restarts:
        world.restart()
    assert (world.small().bound("a"), world.bound("b"), world.bound("small")) == (8, 0, 0)
    assert world.remove("small").delete("a").run().bound("b") == 8


def test_a_later_stage_takes_its_room_past_an_older_gang_that_asks_for_the_same():
    world = Operated(3, group("d", 1), group("w", 2), pod("blocker", gpu=8), pod("too", gpu=8)).run()
    world.job_set("a", jobs("d", 1, group="d"), jobs("w", 2, after=["d"], group="w")).run(2)
    world.submit("rival", 2, gpu=8, cpu=0).run(2).finish("blocker").finish("too").run()
    assert (world.bound("a"), world.bound("rival")) == (3, 0)


def test_a_stage_that_waits_for_another_to_finish_is_a_gang_when_its_time_comes():
    stages = jobs("init", 1), samples.jobs("w", 1, 3, [("init", "Complete")], template=template())
    world = Operated(3, pod("other", gpu=8)).job_set("a", *stages).run()
    assert world.bound("a") == 1
    done = {"replicatedJobsStatus": [{"name": "init", "succeeded": 1}]}
    assert world.finish("a").job_set("a", *stages, status=done).run().bound("a") == 0
    assert world.finish("other").run().bound("a") == 3


def test_each_group_of_a_leader_worker_set_is_a_gang_also_if_its_leader_comes_first():
    world = Operated(8).lws("a", 2, 5, startupPolicy="LeaderReady").run()
    assert (world.bound("a-0"), world.bound("a-1")) == (5, 0)


def test_an_elastic_job_gives_up_workers_and_never_its_master():
    roles = {"Master": replicas(1), "Worker": replicas(3) | {"restartPolicy": "OnFailure"}}
    world = Operated(4).launch("PyTorchJob", "a", pytorchReplicaSpecs=roles, elasticPolicy={"minReplicas": 1}).run()
    world.urgent("u", 2).run(1)
    assert (world.bound("u"), world.bound("a-master"), world.bound("a-worker")) == (2, 1, 1)
