"""The simulated kubelets, on which the other tests' verdicts rest."""

import pytest

from gangsched.sandbox.admission import charge
from gangsched.sandbox.kubelets import Overfill
from gangsched.sandbox.pod_life import EXIT_CODE, READY_SECONDS, RUN_SECONDS, SHUTDOWN_SECONDS
from tests.cluster.builders import container, node, pod, squatter
from tests.cluster.cluster import condition
from tests.cluster.waiting import eventually


async def test_annotations_steer_a_pod(cluster):
    await cluster.create(
        node("a", 8),
        squatter("serves", "a", 1, annotations={RUN_SECONDS: "0"}, restartPolicy="Always"),
        squatter("slow", "a", 1, annotations={READY_SECONDS: "600"}),
        squatter("ends", "a", 1, annotations={RUN_SECONDS: "0.2"}),
        squatter("fails", "a", 1, annotations={RUN_SECONDS: "0", EXIT_CODE: "3"}),
        squatter("overdue", "a", 1, activeDeadlineSeconds=1),
        squatter("garbled", "a", 1, annotations={RUN_SECONDS: "soon"}),
    )
    await cluster.until_status("ends", "Pod", phase="Succeeded")
    failed = await cluster.until_status("fails", "Pod", phase="Failed")
    assert failed["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 3
    await cluster.until_status("overdue", "Pod", phase="Failed", reason="DeadlineExceeded")
    await cluster.until_status("garbled", "Pod", phase="Failed", reason="InvalidSandboxAnnotation")
    assert condition(await cluster.get("Pod", "serves"), "Ready")["status"] == "True"
    assert condition(await cluster.get("Pod", "slow"), "Ready")["status"] == "False"

    await cluster.patch("Pod", "slow", {"metadata": {"annotations": {READY_SECONDS: "0"}}})
    await cluster.kubectl("wait", "--for=condition=Ready", "pod/slow")


async def test_a_deleted_pod_fails_before_it_goes(cluster):
    await cluster.create(
        node("a"),
        squatter("kept", "a", 1, finalizers=["example.com/keep"]),
        squatter("stubborn", "a", 1, annotations={SHUTDOWN_SECONDS: "600"}, terminationGracePeriodSeconds=1),
    )
    await cluster.until_status("stubborn", "Pod", phase="Running")
    await cluster.delete("Pod", "kept", "stubborn")
    await cluster.until_status("kept", "Pod", phase="Failed")
    await cluster.until_gone("stubborn")


async def test_a_full_node_refuses_a_pod_until_room_is_freed(cluster):
    await cluster.create(node("a", 4), squatter("first", "a", 3), squatter("second", "a", "1001m"))
    await cluster.until_status("second", "Pod", phase="Failed", reason="OutOfcpu")
    assert cluster.kubelets.overfills.pop() == Overfill("second", "a", "cpu")

    await cluster.finish("first")
    await cluster.create(squatter("third", "a", 4))
    await cluster.until_status("third", "Pod", phase="Running")


async def test_the_pods_of_a_lost_node_are_collected(cluster):
    await cluster.create(node("a"), squatter("lost", "a", finalizers=["example.com/keep"]), squatter("astray", "b"))
    await cluster.until_status("lost", "Pod", phase="Running")
    await cluster.delete("Node", "a")

    async def collected():
        lost = await cluster.get("Pod", "lost")
        assert "deletionTimestamp" in lost["metadata"]
        assert condition(lost, "DisruptionTarget")["status"] == "True"

    await eventually(collected)
    await cluster.until_gone("astray")


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"initContainers": [container("setup", 3)]}, 3000),
        ({"initContainers": [container("side", 1, restartPolicy="Always"), container("setup", 3)]}, 4000),
        ({"initContainers": [container("setup", 2), container("side", "1500m", restartPolicy="Always")]}, 2500),
        ({"overhead": {"cpu": "250m"}}, 1250),
    ],
)
def test_what_a_pod_is_charged(spec, millicores):
    assert charge(pod("p", 1, **spec)) == {"cpu": millicores, "pods": 1}


async def test_the_default_scheduler_runs_on_request(cluster):
    cluster.plane.start_default_scheduler()
    await cluster.create(node("a"), pod("plain", schedulerName="default-scheduler"))
    await cluster.until_status("plain", "Pod", phase="Running")
