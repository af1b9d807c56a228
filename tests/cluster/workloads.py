"""What workload operators create, in a line each. No operator runs, so the tests play its part."""

from gangsched.sandbox.pod_life import READY_SECONDS
from tests.cluster.builders import COSCHEDULING, GPU, TAG, VOLCANO, foreign_crd, job, manifest, owned_by, pod, pod_group

JOB_SET = "jobset.x-k8s.io/v1alpha2/JobSet"
LWS = "leaderworkerset.sigs.k8s.io/"
NEVER_READY = {READY_SECONDS: "3600"}


def volcano_crd():
    return foreign_crd(VOLCANO, status_subresource=False)


def crd_of(dialect):
    return volcano_crd() if dialect is VOLCANO else foreign_crd(dialect)


def lasting(seconds):
    return {"gangsched.io/schedule-timeout": f"{seconds}s"}


def spark_driver(name, cpu_in_all, *, dialect=COSCHEDULING, **options):
    """A PodGroup of one, and a driver of 1 CPU."""
    group = pod_group(name, 1, dialect=dialect, minResources={"cpu": cpu_in_all})
    return [group, pod(f"{name}-driver", group=name, dialect=dialect, **options)]


def spark_executors(name, count, cpu=2, *, dialect=COSCHEDULING, **options):
    return [pod(f"{name}-exec-{index}", cpu, group=name, dialect=dialect, **options) for index in range(count)]


def lws_group(name, min_member, size=3, *, with_gpus=True):
    amounts = {"cpu": size, **({GPU: 8 * size} if with_gpus else {})}
    return pod_group(name, min_member, dialect=VOLCANO, minResources=amounts, queue="default")


def lws_pods(group, size=3, *, index=0, annotations=None, labels=None, **options):
    """One group of the LeaderWorkerSet `serve`, leader first, with 8 GPUs each. The harness knows it as serve-INDEX."""
    return [
        pod(
            f"serve-{index}-{worker}" if worker else f"serve-{index}",
            group=group,
            dialect=VOLCANO,
            gpu=8,
            restartPolicy="Always",
            labels={
                TAG: f"serve-{index}",
                f"{LWS}name": "serve",
                f"{LWS}group-index": str(index),
                f"{LWS}worker-index": str(worker),
                **(labels or {}),
            },
            annotations={f"{LWS}size": str(size), **(annotations or {})},
            **options,
        )
        for worker in range(size)
    ]


def job_set_crd(*, knows_suspend=True):
    """Without `knows_suspend`, the API server drops that field, as it does for an operator's old CRD."""
    body, group = foreign_crd(COSCHEDULING), JOB_SET.partition("/")[0]
    body["metadata"] = {"name": f"jobsets.{group}"}
    body["spec"] |= {"group": group, "names": {"kind": "JobSet", "plural": "jobsets"}}
    (version,) = body["spec"]["versions"]
    version["name"] = "v1alpha2"
    if not knows_suspend:
        jobs = {"type": "array", "items": version["schema"]["openAPIV3Schema"]}
        spec = {"type": "object", "properties": {"replicatedJobs": jobs}}
        version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return body


async def create_job_set(cluster, name, size, *, parallelism=None):
    """A JobSet of one Job of `size` pods, and that Job, whose `parallelism` may say otherwise."""
    words = {"jobset-name": name, "replicatedjob-name": "workers", "replicatedjob-replicas": "1", "job-index": "0"}
    labels = {f"jobset.sigs.k8s.io/{key}": value for key, value in words.items()}
    child = job(name, size, group=None, labels=labels, spec={"backoffLimit": 0})
    jobs = [{"name": "workers", "replicas": 1, "template": {"spec": child["spec"]}}]
    parent = await cluster.create(manifest(JOB_SET.rpartition("/")[0], "JobSet", name, spec={"replicatedJobs": jobs}))
    child["metadata"] = {"name": f"{name}-workers-0", "labels": labels}
    child["spec"]["parallelism"] = parallelism or size
    await cluster.create(owned_by(parent, child))
