"""What workload operators create, in a line each. No operator runs, so the tests play its part."""

from gangsched.sandbox.pod_life import READY_SECONDS
from tests.cluster.builders import COSCHEDULING, GPU, TAG, VOLCANO, foreign_crd, pod, pod_group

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
