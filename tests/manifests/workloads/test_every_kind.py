"""What holds for each kind in the table."""

import json

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from gangsched.manifests.observing.dumps import capture_files, observe_files
from gangsched.manifests.observing.snapshots import write_snapshot
from gangsched.manifests.workloads import KINDS, kind_of
from gangsched.manifests.writes import suspension_patch, workload_path
from gangsched.model.workloads import Workload
from tests.manifests.workloads.samples import SAMPLES, SECRET, body, owner, read, read_body, workload

NAMES = [kind.name for kind in KINDS]
SUSPENDED = [kind.name for kind in KINDS if kind.suspend]
GANGS = ["JobSet", "LeaderWorkerSet", "PyTorchJob", "TFJob", "MPIJob", "RayCluster"]
COUNTS = ("replicas", "parallelism", "completions", "size", "instances", "minReplicas")


def patched(target, patch):
    """Applies a JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    merged = target | {key: patched(target.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def with_counts(value, count):
    if isinstance(value, list):
        return [with_counts(each, count) for each in value]
    if isinstance(value, dict):
        return {key: count if key in COUNTS else with_counts(each, count) for key, each in value.items()}
    return value


def snapshot_of(tmp_path, *items):
    (tmp_path / "dump").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    (tmp_path / "snapshot").write_bytes(b"".join(write_snapshot(capture_files([str(tmp_path / "dump")]), False)))
    return tmp_path / "snapshot"


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in NAMES for name in SAMPLES[kind].pods])
def test_a_templates_pod_is_like_the_real_one(kind, name):
    made, real = workload(kind), read(SAMPLES[kind].pods[name])
    traits, (template,) = real.traits, [each for each in made.templates if each.name == name]
    named = traits.membership.workload if traits.membership else traits.controller
    assert (named.kind, named.name) == (kind, "train") and named.uid in ("", "u1")
    assert (traits.membership.template if traits.membership else "") == name
    assert bool(traits.membership and traits.membership.is_gang) == (kind in GANGS)
    assert template.role == (traits.role if kind in (*GANGS, "VolcanoJob") else "")
    if template.pod:
        # The UID of a Job, a ReplicaSet or a StatefulSet that lies between cannot be foreseen.
        foreseen = template.pod.traits
        assert replace(foreseen, controller=replace(foreseen.controller, uid=traits.controller.uid)) == traits
        assert template.pod.shape == real.shape


@pytest.mark.parametrize("kind", SUSPENDED)
def test_a_suspension_is_marked_and_its_age_outlasts_it(kind):
    running = workload(kind)
    assert running.can_suspend and not (running.suspended or running.marked)
    stopped = patched(body(kind), suspension_patch(running, True, 1234.5, "7"))
    seen = read_body(kind, stopped)
    assert (seen.suspended, seen.marked, seen.queued_since) == (True, True, 1234.5)
    assert stopped["metadata"]["resourceVersion"] == "7"

    resumed = read_body(kind, patched(stopped, suspension_patch(seen, False, None, "8")))
    assert resumed == replace(running, queued_since=1234.5)
    copied = read_body(kind, patched(stopped, {"metadata": {"uid": "u2"}}))
    assert (copied.marked, copied.queued_since) == (False, None)


@pytest.mark.parametrize("age", ["u1/nan", "u1/inf", "u1/-1", "u1/1e30", "u1/soon", "u1/", "5"])
def test_a_forged_age_that_is_no_time_is_ignored(age):
    assert workload("Job", metadata={"annotations": {"internal.gangsched.io/queued-since": age}}).queued_since is None


@pytest.mark.parametrize("kind", SUSPENDED)
def test_what_kueue_manages_is_not_suspended(kind):
    assert not workload(kind, metadata={"labels": {"kueue.x-k8s.io/queue-name": "q"}}).can_suspend


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ("Job", "kubernetes.io/job-controller"),
        ("JobSet", "jobset.sigs.k8s.io/jobset-controller"),
        ("TrainJob", "trainer.kubeflow.org/trainjob-controller"),
        ("PyTorchJob", "kubeflow.org/training-operator"),
        ("TFJob", "kubeflow.org/training-operator"),
        ("MPIJob", "kubeflow.org/mpi-operator"),
        ("RayCluster", "ray.io/kuberay-operator"),
        ("RayJob", "ray.io/kuberay-operator"),
    ],
)
def test_what_another_manager_runs_is_not_suspended(kind, own):
    for manager in (own, "kueue.x-k8s.io/multikueue"):
        assert workload(kind, managedBy=manager, runPolicy={"managedBy": manager}).can_suspend == (manager == own)


@pytest.mark.parametrize("kind", NAMES)
def test_one_that_is_being_deleted_has_ended(kind):
    assert not workload(kind).has_ended
    assert workload(kind, metadata={"deletionTimestamp": "2026-01-02T00:00:00Z"}).has_ended


@pytest.mark.parametrize("kind", NAMES)
def test_absurd_counts_cost_nothing(kind):
    huge, negative = (read_body(kind, with_counts(body(kind), count)) for count in (2**31 - 1, -5))
    assert len(huge.templates) == len(workload(kind).templates)
    assert ("at most 10,000" in (huge.settings.invalid or "")) == (kind in (*GANGS, "RayJob"))
    assert all(0 <= each.minimum <= each.count for each in (*negative.templates, *huge.templates))
    assert read_body(kind, body(kind) | {"spec": {}}).kind == kind


@pytest.mark.parametrize(
    ("kind", "above", "linked"),
    [
        ("Job", owner("jobset.x-k8s.io/v1alpha2", "JobSet"), True),
        ("Job", owner("kubeflow.org/v2beta1", "MPIJob"), True),
        ("Job", owner("ray.io/v1", "RayJob"), True),
        ("JobSet", owner("trainer.kubeflow.org/v1alpha1", "TrainJob"), True),
        ("RayCluster", owner("ray.io/v1", "RayJob"), True),
        ("Job", owner("batch/v1", "CronJob"), False),
        ("Job", owner("example.com/v1", "JobSet"), False),
        ("RayCluster", owner("ray.io/v1", "RayService"), False),
        ("StatefulSet", owner("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"), False),
    ],
)
def test_only_an_owner_that_is_one_run_is_followed(kind, above, linked):
    made = workload(kind, metadata={"ownerReferences": [above]})
    assert (made.owner and made.owner.kind) == (above["kind"] if linked else None)
    assert not (linked and made.can_suspend)


def test_the_two_jobs_are_told_apart():
    assert workload_path(workload("Job")) == "/apis/batch/v1/namespaces/lab/jobs/train"
    assert workload_path(workload("VolcanoJob")) == "/apis/batch.volcano.sh/v1alpha1/namespaces/lab/jobs/train"
    assert kind_of(workload("VolcanoJob")).suspend is None


@pytest.mark.parametrize("kind", NAMES)
def test_a_snapshot_keeps_what_is_read_and_no_secret(kind, tmp_path):
    annotations = {"example.com/token": SECRET, "gangsched.io/queue": "research"}
    written = body(kind, metadata={"annotations": annotations, "finalizers": [SECRET]})
    pods = [
        patched(each, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{number}"}})
        for number, each in enumerate(SAMPLES[kind].pods.values())
    ]
    file = snapshot_of(tmp_path, written, *pods)
    assert SECRET not in file.read_text()
    seen = observe_files([str(file)])
    assert seen.facts == [read_body(kind, written), *map(read, pods)]
    assert {gap.plural for gap in seen.gaps} <= {"nodes", "pods"}


def test_a_malformed_workload_hurts_only_itself(tmp_path):
    items = [body("JobSet", replicatedJobs=[{"replicas": SECRET}]), body("Job")]
    snapshot = snapshot_of(tmp_path, *items)
    (tmp_path / "yaml").write_text(yaml.dump_all(items))
    assert SECRET not in snapshot.read_text()
    for file in (tmp_path / "dump", tmp_path / "yaml", snapshot):
        faulty, sound = observe_files([str(file)]).facts
        assert "JobSet train cannot be read" in faulty.settings.invalid and sound == workload("Job")


def test_a_job_in_an_older_snapshot_has_no_count_and_is_still_marked():
    marks = {"annotations": {"internal.gangsched.io/suspended": "u1"}}
    old = read_body("Job", body("Job", metadata=marks) | {"spec": {"suspend": True}})
    assert isinstance(old, Workload) and (old.templates, old.suspended, old.marked) == ((), True, True)


def test_reading_leaves_the_manifest_alone():
    for kind in KINDS:
        manifest = msgspec.convert(body(kind.name), kind.resource.manifest)
        kind.resource.read(manifest)
        assert manifest == msgspec.convert(body(kind.name), kind.resource.manifest)
