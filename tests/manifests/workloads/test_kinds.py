"""What is particular to each kind, other than JobSet."""

from datetime import datetime

import msgspec
import pytest

from gangsched.manifests.workloads import cronjob, kind_named, leaderworkerset
from tests.manifests.workloads.samples import (
    LWS,
    SAMPLES,
    body,
    holding,
    owner,
    pod,
    ray_cluster,
    read,
    replicas,
    sizes,
    template,
    workload,
)

NOON = "2026-01-01T12:00:00Z"
AT_NOON = datetime.fromisoformat(NOON).timestamp()


def essential(made):
    return [each.name for each in made.templates if each.essential]


def at_least(count, **policy):
    return {"schedulingPolicy": {"minAvailable": count, **policy}}


def test_a_job_counts_what_runs_at_once():
    made = workload("Job", {"succeeded": 3, "failed": 1})
    assert (sizes(made), made.succeeded, made.failed, made.replaced_successes) == ([("", 4, 4)], 3, 1, 6)
    assert sizes(workload("Job", completions=2)) == [("", 2, 2)]
    assert workload("Job", completions=None).replaced_successes == 0


@pytest.mark.parametrize("condition", ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"])
def test_a_job_ends_with_its_verdict(condition):
    assert workload("Job", holding(condition)).has_ended


@pytest.mark.parametrize("kind", ["Job", "PyTorchJob", "MPIJob", "RayJob"])
def test_a_deadline_runs_from_the_start_time_unless_suspended(kind):
    for suspend, ends in ((False, AT_NOON + 60), (True, None)):
        fields = {"activeDeadlineSeconds": 60, "suspend": suspend}
        made = workload(kind, {"startTime": NOON}, runPolicy=fields, **fields)
        assert (made.deadline, made.deadline_at) == (60, ends)


def test_a_train_jobs_deadline_runs_from_its_creation_or_resumption():
    made = workload("TrainJob", activeDeadlineSeconds=60)
    assert (made.templates, made.deadline_at) == ((), made.created + 60)
    resumed = {"conditions": [{"type": "Suspended", "status": "False", "lastTransitionTime": NOON}]}
    assert workload("TrainJob", resumed, activeDeadlineSeconds=60).deadline_at == AT_NOON + 60


def test_kueue_shows_in_a_jobs_template():
    assert not workload("Job", template=template({"kueue.x-k8s.io/workload": "job-train"})).can_suspend


def test_a_cron_jobs_job_is_periodic():
    written = body("Job") | {"spec": {"schedule": "@daily", "jobTemplate": {"spec": SAMPLES["Job"].spec}}}
    made = kind_named("Job").resource.read(cronjob.next_job(msgspec.convert(written, cronjob.CronJobManifest)))
    assert (made.is_periodic, made.owner, sizes(made)) == (True, None, [("", 4, 4)])
    controller = read(pod(owner("batch/v1", "Job", "nightly-29453760"))).traits.controller
    assert controller.looks_periodic and controller.backs_off


def test_an_ordered_stateful_set_says_what_to_change():
    ordered, parallel = workload("StatefulSet"), workload("StatefulSet", podManagementPolicy="Parallel")
    assert ordered.starts_in_order and "podManagementPolicy: Parallel" in ordered.advice
    assert not (parallel.starts_in_order or parallel.advice)


def test_another_projects_kind_of_the_same_name_is_not_ours():
    controller = read(pod(owner("apps.kruise.io/v1beta1", "StatefulSet"))).traits.controller
    assert controller.kind == "StatefulSet.apps.kruise.io"


def test_lws_workers_come_later_only_if_they_wait_for_the_leader():
    made = workload("LeaderWorkerSet")
    assert (sizes(made), made.replicas) == ([("leader", 1, 1), ("worker", 3, 3)], 2)
    assert (made.templates[1].after, essential(made)) == ((), ["leader", "worker"])
    assert workload("LeaderWorkerSet", startupPolicy="LeaderReady").templates[1].after == ("leader",)
    lenient = {"size": 4, "restartPolicy": "None", "workerTemplate": template()}
    assert essential(workload("LeaderWorkerSet", leaderWorkerTemplate=lenient)) == ["leader"]


def test_an_lws_worker_of_any_group_is_repelled_by_no_leader():
    meta = {"annotations": {f"{LWS}exclusive-topology": "rack"}}
    workers = workload("LeaderWorkerSet", metadata=meta).templates[1]
    assert (workers.after, workers.pod.traits.membership.topology) == (("leader",), "rack")
    assert f"{LWS}group-key" not in workers.pod.labels and not workers.pod.shape.nodes.selector

    manifest = msgspec.convert(body("LeaderWorkerSet", metadata=meta), leaderworkerset.LeaderWorkerSetManifest)
    leader = leaderworkerset.group_templates(manifest, 1)[0].pod
    assert (leader.traits.membership.replica, len(leader.shape.affinity), len(leader.shape.anti_affinity)) == (1, 1, 1)


def test_min_available_goes_to_the_head_first():
    made = workload("PyTorchJob", runPolicy=at_least(2, queue="research"))
    assert (sizes(made), made.settings.queue_hint) == ([("master", 1, 1), ("worker", 3, 1)], "research")
    assert sizes(workload("PyTorchJob", runPolicy=at_least(99))) == [("master", 1, 1), ("worker", 3, 3)]
    assert sizes(workload("MPIJob", runPolicy=at_least(3))) == [("launcher", 1, 1), ("worker", 4, 2)]


def test_an_elastic_pytorch_job_needs_its_min_replicas():
    made = workload("PyTorchJob", pytorchReplicaSpecs={"Worker": replicas(8)}, elasticPolicy={"minReplicas": 2})
    assert sizes(made) == [("worker", 8, 2)]


@pytest.mark.parametrize(("policy", "survives"), [("OnFailure", True), ("Never", False), ("ExitCode", False)])
def test_a_pytorch_job_survives_an_eviction_by_its_restart_policy(policy, survives):
    made = workload("PyTorchJob", pytorchReplicaSpecs={"Worker": replicas(2, restartPolicy=policy)})
    assert (made.survives_eviction, essential(made)) == (survives, [] if survives else ["worker"])


def test_only_a_dynamic_worker_is_spare_in_a_tf_job():
    assert (essential(workload("TFJob")), workload("TFJob").survives_eviction) == (["worker", "ps"], False)
    assert essential(workload("TFJob", enableDynamicWorker=True)) == ["ps"]


def test_a_launcher_that_waits_needs_all_its_workers():
    made = workload("MPIJob", launcherCreationPolicy="WaitForWorkersReady", runPolicy=at_least(4))
    assert (sizes(made), made.templates[0].after) == ([("launcher", 1, 1), ("worker", 4, 4)], ("worker",))
    assert "launcherCreationPolicy" in read(SAMPLES["MPIJob"].pods["worker"]).traits.membership.advice


@pytest.mark.parametrize(
    ("group", "autoscaling", "count", "minimum"),
    [
        ({}, False, 4, 4),
        ({}, True, 4, 0),
        ({"minReplicas": 2, "numOfHosts": 4}, False, 16, 8),
        ({"minReplicas": 6}, False, 6, 6),
        ({"maxReplicas": 3}, False, 3, 3),
        ({"minReplicas": 2, "suspend": True}, False, 0, 0),
    ],
)
def test_a_ray_groups_size(group, autoscaling, count, minimum):
    made = workload("RayCluster", enableInTreeAutoscaling=autoscaling, **ray_cluster(**group))
    assert sizes(made) == [("headgroup", 1, 1), ("gpu", count, minimum)]
    assert dict(made.templates[0].pod.shape.requests)["cpu"] == (4500 if autoscaling else 4000)


def test_a_ray_job_starts_with_all_its_workers():
    owned = {"ownerReferences": [owner("ray.io/v1", "RayJob")]}
    starting = workload("RayCluster", metadata=owned, enableInTreeAutoscaling=True)
    assert sizes(starting) == sizes(workload("RayJob")) == [("headgroup", 1, 1), ("gpu", 4, 4)]
    started = workload("RayCluster", holding("RayClusterProvisioned"), owned, enableInTreeAutoscaling=True)
    assert (sizes(started)[1], started.survives_eviction) == (("gpu", 4, 2), False)


def test_a_ray_job_that_a_suspension_would_fail_is_not_suspended():
    assert not workload("RayJob", shutdownAfterJobFinishes=False).can_suspend
    assert not workload("RayJob", {"jobDeploymentStatus": "Waiting"}).can_suspend
    borrowing = workload("RayJob", clusterSelector={"ray.io/cluster": "shared"})
    assert (borrowing.can_suspend, borrowing.templates) == (False, ())


def test_spark_is_never_stopped_for_free():
    made = workload("SparkApplication")
    assert (sizes(made), made.templates[1].after) == ([("driver", 1, 1), ("executor", 5, 5)], ("driver",))
    assert not (made.survives_suspension or made.survives_eviction or made.templates[0].pod)
    dynamic = {"enabled": True, "minExecutors": 2, "initialExecutors": 8}
    assert sizes(workload("SparkApplication", dynamicAllocation=dynamic))[1] == ("executor", 8, 2)
    assert workload("SparkApplication", {"applicationState": {"state": "COMPLETED"}}).has_ended


@pytest.mark.parametrize(("total", "minimums"), [(0, [2, 2]), (4, [2, 2]), (5, [3, 2]), (3, [3, 0])])
def test_a_volcano_jobs_minimum_is_shared_among_its_tasks(total, minimums):
    tasks = [replicas(4, name="a", minAvailable=2), replicas(2, name="b", dependsOn={"name": ["a"]})]
    made = workload("VolcanoJob", tasks=tasks, minAvailable=total)
    assert ([each.minimum for each in made.templates], made.templates[1].after) == (minimums, ("a",))


def test_a_volcano_task_that_depends_on_another_has_the_role_that_its_podgroup_counts():
    tasks = [replicas(1, name="a"), replicas(5, name="b", dependsOn={"name": ["a"]})]
    made = workload("VolcanoJob", tasks=tasks, minAvailable=6)
    assert [(each.role, each.pod.traits.role) for each in made.templates] == [("a", "a"), ("b", "b")]


def test_a_volcano_job_survives_eviction_unless_a_policy_acts_on_it():
    made = workload("VolcanoJob", runningEstimate="1h30m0s", policies=[{"event": "TaskCompleted"}])
    assert (made.survives_eviction, made.can_suspend) == (True, False)
    assert (made.settings.queue_hint, made.settings.runtime) == ("research", 5400)
    restarting = workload("VolcanoJob", policies=[{"events": ["PodEvicted"], "action": "RestartJob"}])
    assert (restarting.survives_eviction, essential(restarting)) == (False, ["ps", "worker"])
