"""What pods, nodes and priority classes say of their own state."""

import msgspec
import pytest

from gangsched.manifests.context import PriorityClassManifest, read_priority_class
from gangsched.manifests.nodes import NodeManifest, read_node
from gangsched.manifests.writes import tracking_patch
from tests.manifests.test_requests import read

TRACKING = "batch.kubernetes.io/job-tracking"


@pytest.mark.parametrize("reason", ["UnexpectedAdmissionError", "OutOfnvidia.com/gpu", "TopologyAffinityError"])
def test_a_pod_that_its_kubelet_refused_is_rejected(reason):
    assert read({}, {"phase": "Failed", "reason": reason}).rejected
    assert not read({}, {"phase": "Pending", "reason": reason}).rejected


@pytest.mark.parametrize("reason", ["", "Evicted", "DeadlineExceeded", "Terminated"])
def test_a_pod_that_may_have_run_is_not_rejected(reason):
    assert not read({}, {"phase": "Failed", "reason": reason}).rejected


def test_untracking_leaves_a_mark_that_a_copy_does_not_have():
    pod = read({}, uid="p1", finalizers=["example.com/keep", TRACKING])
    assert (pod.tracked, pod.untracked) == (True, False)
    off, on = (tracking_patch(pod, tracked)["metadata"] for tracked in (False, True))
    assert (off["uid"], off["$deleteFromPrimitiveList/finalizers"], on["finalizers"]) == ("p1", [TRACKING], [TRACKING])
    assert on["annotations"] == dict.fromkeys(off["annotations"])
    assert [read({}, uid=uid, annotations=off["annotations"]).untracked for uid in ("p1", "p2")] == [True, False]


@pytest.mark.parametrize(
    ("conditions", "ready"),
    [({}, True), ({"Ready": "True", "DiskPressure": "False"}, True), ({"Ready": "Unknown"}, False)],
)
def test_a_node_is_ready_unless_it_says_otherwise(conditions, ready):
    status = {"conditions": [{"type": name, "status": value} for name, value in conditions.items()]}
    assert read_node(msgspec.convert({"metadata": {}, "status": status}, NodeManifest)).ready == ready


def test_the_default_priority_class_says_so():
    manifest = msgspec.convert({"metadata": {"name": "normal"}, "globalDefault": True}, PriorityClassManifest)
    assert read_priority_class(manifest).is_default
