"""A manifest of each kind as its users write it, with a pod as its controller and the API server would make it."""

import copy
from typing import NamedTuple

import msgspec

from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.workloads import kind_named

SECRET = "hunter2"
JOBSET, LWS, KUBEFLOW = "jobset.sigs.k8s.io/", "leaderworkerset.sigs.k8s.io/", "training.kubeflow.org/"
LIMITS = {"cpu": "4", "nvidia.com/gpu": "8"}


def template(annotations=None, **spec):
    container = {
        "name": "node",
        "image": f"example.com/{SECRET}",
        "command": ["train", SECRET],
        "env": [{"name": "TOKEN", "value": SECRET}],
        "resources": {"limits": LIMITS},
    }
    annotations = {"example.com/token": SECRET, "gangsched.io/expected-runtime": "2h", **(annotations or {})}
    return {
        "metadata": {"labels": {"team": "vision"}, "annotations": annotations, "creationTimestamp": None},
        "spec": {"schedulerName": "gangsched", "containers": [container], **spec},
    }


def owner(api_version, kind, name="train", uid="u1"):
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": True}


def pod(controller, labels=None, annotations=None, **spec):
    made = template(annotations, **spec)
    made["metadata"] |= {"name": "p", "namespace": "lab", "uid": "p1", "ownerReferences": [controller]}
    made["metadata"]["labels"] |= labels or {}
    made["spec"]["containers"][0]["resources"]["requests"] = LIMITS
    made["spec"]["tolerations"] = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in ("not-ready", "unreachable")
    ]
    return made


def jobs(name, replicas=1, pods=1, depends_on=(), **spec):
    job = {"parallelism": pods, "completions": pods, "template": template(), **spec}
    needs = [{"name": other, "status": status} for other, status in depends_on]
    return {"name": name, "replicas": replicas, "dependsOn": needs, "template": {"spec": job}}


def jobset_pod(role, job, index, labels=None, annotations=None, **spec):
    own = {"jobset-name": "train", "jobset-uid": "u1", "replicatedjob-name": role, "job-index": str(job)}
    own = {JOBSET + key: value for key, value in own.items()} | {"batch.kubernetes.io/job-completion-index": str(index)}
    controller = owner("batch/v1", "Job", f"train-{role}-{job}", "j1")
    return pod(controller, own | (labels or {}), annotations, restartPolicy="OnFailure", **spec)


def replicas(count, **fields):
    return {"replicas": count, "template": template(), **fields}


def kubeflow_pod(kind, role, restart, head=False):
    own = {"job-name": "train", "operator-name": f"{kind.lower()}-controller", "replica-type": role}
    labels = {KUBEFLOW + key: value for key, value in (own | ({"job-role": "master"} if head else {})).items()}
    return pod(owner("kubeflow.org/v1", kind), labels, restartPolicy=restart)


def mpi_pod(controller, role, restart):
    own = {"job-name": "train", "operator-name": "mpi-operator", "job-role": role}
    return pod(controller, {KUBEFLOW + key: value for key, value in own.items()}, restartPolicy=restart)


def lws_pod(stateful_set, worker):
    labels = {f"{LWS}name": "train", f"{LWS}group-index": "0", f"{LWS}worker-index": str(worker)}
    return pod(owner("apps/v1", "StatefulSet", stateful_set, "s1"), labels, {f"{LWS}size": "4"})


def ray_cluster(**group):
    workers = {"groupName": "gpu", "rayStartParams": {"password": SECRET}, **replicas(4), **group}
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [workers]}


def ray_pod(node_type, group):
    labels = {"ray.io/cluster": "train", "ray.io/node-type": node_type, "ray.io/group": group}
    return pod(owner("ray.io/v1", "RayCluster"), labels)


def spark_pod(controller, role):
    return pod(controller, {"sparkoperator.k8s.io/app-name": "train", "spark-role": role})


class Sample(NamedTuple):
    spec: dict
    pods: dict
    """By the name of their template."""


_VOLCANO = {"volcano.sh/job-name": "train", "volcano.sh/task-spec": "worker", "volcano.sh/queue-name": "research"}
SAMPLES = {
    "Job": Sample(
        {"parallelism": 4, "completions": 10, "template": template(restartPolicy="Never")},
        {"": pod(owner("batch/v1", "Job"), restartPolicy="Never")},
    ),
    "Deployment": Sample(
        replicas(3), {"": pod(owner("apps/v1", "ReplicaSet", "train-5d8f", "r1"), {"pod-template-hash": "5d8f"})}
    ),
    "StatefulSet": Sample(replicas(3), {"": pod(owner("apps/v1", "StatefulSet"))}),
    "JobSet": Sample(
        {"replicatedJobs": [jobs("driver"), jobs("worker", 2, 4, [("driver", "Ready")])]},
        {"driver": jobset_pod("driver", 0, 0), "worker": jobset_pod("worker", 0, 3)},
    ),
    "LeaderWorkerSet": Sample(
        {"replicas": 2, "leaderWorkerTemplate": {"size": 4, "workerTemplate": template()}},
        {"leader": lws_pod("train", 0), "worker": lws_pod("train-0", 2)},
    ),
    "TrainJob": Sample({"runtimeRef": {"name": "torch"}, "trainer": {"numNodes": 4, "command": [SECRET]}}, {}),
    "PyTorchJob": Sample(
        {"pytorchReplicaSpecs": {"Worker": replicas(3), "Master": replicas(1)}},
        {
            "master": kubeflow_pod("PyTorchJob", "master", "OnFailure", head=True),
            "worker": kubeflow_pod("PyTorchJob", "worker", "OnFailure"),
        },
    ),
    "TFJob": Sample(
        {"tfReplicaSpecs": {"PS": replicas(2), "Worker": replicas(4)}},
        {"ps": kubeflow_pod("TFJob", "ps", "Never"), "worker": kubeflow_pod("TFJob", "worker", "Never")},
    ),
    "MPIJob": Sample(
        {"mpiReplicaSpecs": {"Launcher": replicas(1), "Worker": replicas(4)}},
        {
            "launcher": mpi_pod(owner("batch/v1", "Job", "train-launcher", "j1"), "launcher", "OnFailure"),
            "worker": mpi_pod(owner("kubeflow.org/v2beta1", "MPIJob"), "worker", "Never"),
        },
    ),
    "RayCluster": Sample(
        ray_cluster(minReplicas=2), {"headgroup": ray_pod("head", "headgroup"), "gpu": ray_pod("worker", "gpu")}
    ),
    "RayJob": Sample(
        {"entrypoint": SECRET, "shutdownAfterJobFinishes": True, "rayClusterSpec": ray_cluster(minReplicas=2)}, {}
    ),
    "SparkApplication": Sample(
        {"sparkConf": {"key": SECRET}, "driver": {"cores": 1}, "executor": {"instances": 5}},
        {
            "driver": spark_pod(owner("sparkoperator.k8s.io/v1beta2", "SparkApplication"), "driver"),
            "executor": spark_pod(owner("v1", "Pod", "train-driver", "d1"), "executor"),
        },
    ),
    "VolcanoJob": Sample(
        {"queue": "research", "tasks": [replicas(1, name="ps"), replicas(4, name="worker")]},
        {
            "worker": pod(
                owner("batch.volcano.sh/v1alpha1", "Job"),
                _VOLCANO,
                _VOLCANO | {"scheduling.k8s.io/group-name": "train-u1"},
            )
        },
    ),
}


def body(kind, status=None, metadata=None, **spec):
    """The kind's sample, with these fields of its spec replaced."""
    resource = kind_named(kind).resource
    meta = {"name": "train", "namespace": "lab", "uid": "u1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": meta | (metadata or {}),
        "spec": copy.deepcopy(SAMPLES[kind].spec | spec),
        "status": status or {},
    }


def read_body(kind, written):
    resource = kind_named(kind).resource
    return resource.read(msgspec.convert(written, resource.manifest))


def workload(kind, status=None, metadata=None, **spec):
    return read_body(kind, body(kind, status, metadata, **spec))


def read(written):
    return read_pod(msgspec.convert(written, PodManifest))


def sizes(made):
    return [(each.name, each.count, each.minimum) for each in made.templates]


def holding(condition):
    return {"conditions": [{"type": condition, "status": "True"}]}
