"""Manifests of each kind of workload. Every pod asks for 3 CPUs, so that it takes a node of 4 to itself."""

from tests.cluster import builders as b

TRAINER = "trainer.kubeflow.org/v1alpha1"


def pods(**options):
    return b.template("any", 3, **options)


def replicated(name, size, replicas=1, template=None, **fields):
    job = {"parallelism": size, "completions": size, "template": template or pods()}
    return {"name": name, "replicas": replicas, "template": {"spec": job}, **fields}


def job_set(*jobs, **spec):
    return b.manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "it", spec={"replicatedJobs": list(jobs), **spec})


def lws(size, replicas=1, **spec):
    group = {"size": size, "workerTemplate": pods(restartPolicy="Always")}
    spec |= {"replicas": replicas, "leaderWorkerTemplate": group}
    return b.manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "it", spec=spec)


def kubeflow(api_version, kind, field, head, size, **spec):
    replicas = {head: {"replicas": 1, "template": pods()}, "Worker": {"replicas": size - 1, "template": pods()}}
    return b.manifest(f"kubeflow.org/{api_version}", kind, "it", spec={field: replicas, **spec})


def ray(size):
    workers = {"groupName": "gpu", "replicas": size - 1, "template": pods()}
    return {"headGroupSpec": {"template": pods()}, "workerGroupSpecs": [workers]}


def runtime(*others, **policy):
    node = replicated("node", 1, template=pods(containers=[b.container("node", 1)]))
    node["template"]["metadata"] = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    spec = {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": [*others, node]}}}
    return b.manifest(TRAINER, "ClusterTrainingRuntime", "torch", spec=spec)


def train_job(size, **spec):
    trainer = {"numNodes": size, "resourcesPerNode": {"requests": {"cpu": 3}, "limits": {"cpu": 3}}}
    return b.manifest(TRAINER, "TrainJob", "it", spec={"runtimeRef": {"name": "torch"}, "trainer": trainer, **spec})


def cron_job(size):
    job = {"parallelism": size, "template": pods(annotations={b.MIN_MEMBER: "all"})}
    return b.manifest("batch/v1", "CronJob", "it", spec={"schedule": "@daily", "jobTemplate": {"spec": job}})


def volcano_job(size):
    spec = {"schedulerName": "gangsched", "tasks": [{"name": "rank", "replicas": size, "template": pods()}]}
    return b.manifest("batch.volcano.sh/v1alpha1", "Job", "it", spec=spec)


# By a name for `explain`. Each makes one gang of so many pods, and the workload comes last.
GANGS = {
    "jobset": lambda size: [job_set(replicated("driver", 1), replicated("rank", 1, size - 1))],
    "jobsets.jobset.x-k8s.io": lambda size: [
        job_set(replicated("a", 1), replicated("b", size - 1, dependsOn=[{"name": "a", "status": "Ready"}]))
    ],
    "LeaderWorkerSet": lambda size: [lws(size)],
    "lws": lambda size: [lws(size, startupPolicy="LeaderReady")],
    "pytorchjob": lambda size: [kubeflow("v1", "PyTorchJob", "pytorchReplicaSpecs", "Master", size)],
    "tfjobs.v1.kubeflow.org": lambda size: [kubeflow("v1", "TFJob", "tfReplicaSpecs", "Chief", size)],
    "mpijob": lambda size: [kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs", "Launcher", size)],
    "mpijobs": lambda size: [
        kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs", "Launcher", size, launcherCreationPolicy="WaitForWorkersReady")
    ],
    "trainjob": lambda size: [runtime(), train_job(size)],
    "raycluster": lambda size: [b.manifest("ray.io/v1", "RayCluster", "it", spec=ray(size))],
    "rayjob.ray.io": lambda size: [b.manifest("ray.io/v1", "RayJob", "it", spec={"rayClusterSpec": ray(size)})],
    "vcjob": lambda size: [volcano_job(size)],
    "cj": lambda size: [cron_job(size)],
}
