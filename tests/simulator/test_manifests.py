import json

import pytest

from gangsched.model.errors import UserError
from gangsched.simulator.gangs import RUNTIME, SUBMIT
from tests.explain import kinds


def node(name, **labels):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": {"cpu": "4"}}}


def pod_spec(**fields):
    containers = [{"name": "main", "resources": {"limits": {"cpu": "4"}}}]
    return {"schedulerName": "gangsched", "restartPolicy": "Never", "containers": containers, **fields}


def job(name, size, runtime=None, submit=None, minimum=None, deadline=None, **fields):
    annotations = {"gangsched.io/min-member": str(minimum or size)}
    template = {"metadata": {"annotations": annotations}, "spec": pod_spec(**fields)}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "annotations": {RUNTIME: runtime, SUBMIT: submit}},
        "spec": {"parallelism": size, "activeDeadlineSeconds": deadline, "template": template},
    }


@pytest.fixture
def run(figures):
    return lambda *objects, flags=(): figures("-f", "-", *flags, stdin=json.dumps([node("a"), node("b"), *objects]))


def test_gangs_take_turns(run):
    told = run(job("one", 2, "10m"), job("two", 2, "5m", submit="1m"))
    assert (told["jobs"], told["max_wait_s"], told["duration_s"], told["utilization"]) == (2, 540, 900, 1)


def test_a_pod_group_gives_the_minimum_and_the_run_time(run):
    group = {"apiVersion": "gangsched.io/v1alpha1", "kind": "PodGroup", "metadata": {"name": "g"}}
    group["spec"] = {"minMember": 2, "expectedRuntimeSeconds": 70}
    metadata = {"generateName": "p", "labels": {"scheduling.x-k8s.io/pod-group": "g"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec()}
    told = run(group, pod, pod)
    assert (told["jobs"], told["duration_s"]) == (1, 70)
    with pytest.raises(UserError, match=r"WaitingForMembers.*default/g: has 1 of 2 members"):
        run(group, pod)


def test_a_deadline_cuts_a_run_short(run):
    assert run(job("one", 1, "1h", deadline=60))["duration_s"] == 60


def test_surplus_members_join_when_there_is_room(run):
    told = run(job("one", 1, "100s"), job("elastic", 2, "200s", submit="0s", minimum=1))
    assert (told["max_wait_s"], told["utilization"]) == (0, 1)


def test_it_ends_although_a_gang_never_does(run):
    objects = job("endless", 1), job("behind", 2, "1m", submit="1m")
    told = run(*objects)
    assert (told["still_running"], told["not_run"]) == (1, {"still waiting (InsufficientCapacity)": 1})
    assert "--default-runtime" in told["notes"][0]
    assert run(*objects, flags=("--default-runtime", "1h"))["max_wait_s"] == 3540


def test_what_cannot_run_is_counted_with_its_reason(run):
    told = run(
        job("fine", 1, "1m"),
        job("picky", 1, "1m", nodeSelector={"disk": "ssd"}),
        job("foreign", 1, "1m", schedulerName="other"),
        {"apiVersion": "kubeflow.org/v1", "kind": "XGBoostJob", "metadata": {"name": "x"}},
    )
    assert told["not_run"] == {"still waiting (ExceedsCluster)": 1, "a pod for other (see --scheduler-name)": 1}
    assert (told["jobs"], told["mean_wait_s"], told["notes"]) == (1, 0, ["Not read: 1 XGBoostJob.kubeflow.org."])


def test_a_dump_of_a_cluster_goes_on_from_where_it_was(run):
    def pod(name, minute, **fields):
        at = f"2025-01-31T10:{minute}:00Z"
        metadata = {"name": name, "uid": name, "creationTimestamp": at}
        spec = pod_spec(activeDeadlineSeconds=1800, **fields)
        for resources in (container["resources"] for container in spec["containers"]):
            resources["requests"] = resources["limits"]  # As the API server has stored it.
        status = {"phase": "Running", "startTime": at} if "nodeName" in fields else {}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}

    told = run(pod("ours", "00", nodeName="a"), pod("theirs", "00", nodeName="b", schedulerName="x"), pod("new", "20"))
    assert (told["jobs"], told["max_wait_s"]) == (2, 600)


def test_a_bad_annotation_is_refused(run):
    with pytest.raises(UserError, match=r"standard input, line 1: Job one: annotation .*'soon' is not a duration"):
        run(job("one", 1, "soon"))


URGENT = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 9}


def test_victims_use_their_room_until_their_grace_period_ends(run):
    told = run(URGENT, job("low", 2, "1000s"), job("high", 2, "50s", submit="100s", priorityClassName="urgent"))
    assert (told["evictions"], told["lost_work_s"], told["mean_wait_s"]) == (1, 8 * 130, (30 + 180) / 2)


def test_a_gang_that_loses_only_surplus_members_keeps_its_work(run):
    elastic = job("elastic", 2, "1000s", minimum=1)
    told = run(URGENT, elastic, job("high", 1, "50s", submit="100s", priorityClassName="urgent"))
    assert (told["evictions"], told["lost_work_s"], told["duration_s"], told["utilization"]) == (1, 0, 1000, 1)


@pytest.mark.parametrize("kind", kinds.GANGS)
def test_a_workload_of_any_kind_is_one_job_and_leaves_its_room_when_it_ends(run, kind):
    *others, workload = kinds.GANGS[kind](2)
    workload["metadata"]["annotations"] = {RUNTIME: "100s"}
    told = run(*others, workload, job("next", 2, "50s", submit="10s"))
    assert (told["jobs"], told["max_wait_s"], told["duration_s"]) == (2, 90, 150)
    assert told["utilization"] == pytest.approx((6 * 100 + 8 * 50) / (8 * 150), abs=1e-3)


@pytest.mark.parametrize("kind", kinds.GANGS)
def test_a_workload_of_any_kind_starts_again_after_an_eviction(run, kind):
    *others, workload = kinds.GANGS[kind](2)
    workload["metadata"]["annotations"] = {RUNTIME: "1000s"}
    told = run(URGENT, *others, workload, job("high", 2, "50s", submit="100s", priorityClassName="urgent"))
    assert (told["jobs"], told["evictions"], told["duration_s"]) == (2, 1, 1180)


def test_a_replica_that_ends_is_expected_back_for_its_timeout(run):
    replicas = kinds.lws(2, 2)
    replicas["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"]["annotations"] = {RUNTIME: "100s"}
    told = run(replicas)
    assert (told["jobs"], told["duration_s"]) == (2, 100 + 60 + 100)


@pytest.mark.parametrize("minimum", ["2", "all"])
def test_the_jobs_of_a_job_set_take_turns_if_each_is_a_gang(run, minimum):
    pods = kinds.pods(annotations={RUNTIME: "100s", "gangsched.io/min-member": minimum})
    told = run(kinds.job_set(kinds.replicated("rank", 2, 2, pods)))
    assert (told["jobs"], told["duration_s"]) == (2, 200)


def test_a_suspended_workload_is_counted_as_such(run):
    suspended = kinds.job_set(kinds.replicated("rank", 2), suspend=True)
    assert run(suspended, job("other", 1, "1m"))["not_run"] == {"suspended": 1}
