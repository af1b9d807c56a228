"""Fields that the sandbox's API servers are too old to keep, so they are read from files."""

import json

import pytest

from gangsched.model.nodes import Taint
from gangsched.model.tolerations import Toleration
from tests.cluster import builders as b
from tests.cluster.storage import DRIVER, STORAGE, claim, mounting, storage_class

RESTART_ALL = {"restartPolicy": "Never", "restartPolicyRules": [{"action": "RestartAllContainers"}]}
NO_EXEC = {"volumeMounts": [{"name": "a", "mountPath": "/a", "bindMountOptions": ["noexec"]}]}
NEEDS = [
    ("RestartAllContainersOnContainerExits", {"containers": [b.container(**RESTART_ALL)]}),
    ("RestartAllContainersOnContainerExits", {"initContainers": [b.container(**RESTART_ALL)]}),
    ("UserNamespacesHostNetworkSupport", {"hostNetwork": True, "hostUsers": False}),
    ("VolumeBindMountOptions", {"containers": [b.container(**NO_EXEC)]}),
]


def planned_node(run, cluster, pod):
    code, output, errors = run("plan", cluster=cluster, file=[pod])
    assert code in (0, 1), errors
    return output.split()[-2] if "NODE" in output.split() else None


@pytest.mark.parametrize(("feature", "fields"), NEEDS)
def test_a_pod_goes_only_to_a_node_that_declares_its_feature(run, feature, fields):
    old, new, pod = b.node("old"), b.node("new"), b.pod("p", **fields)
    new["status"]["declaredFeatures"] = ["Another", feature]
    assert planned_node(run, [old, new], pod) == "new"
    assert planned_node(run, [old], b.pod("p")) == "old"
    code, output, _ = run("plan", "-o", "json", cluster=[old], file=[pod])
    assert code == 1
    assert feature in json.loads(output)["gangs"][0]["gang"]["message"]


@pytest.mark.parametrize(("operator", "chosen"), [("Gt", "high"), ("Lt", "low")])
def test_a_toleration_compares_the_taints_value_with_its_own(run, operator, chosen):
    levels = {"low": "900", "same": "950", "high": "1000"}
    nodes = [b.node(name, taints=[{"key": "sla", "value": levels[name], "effect": "NoSchedule"}]) for name in levels]
    pod = b.pod("p", tolerations=[{"key": "sla", "operator": operator, "value": "950"}])
    assert planned_node(run, nodes, pod) == chosen
    assert planned_node(run, [each for each in nodes if each["metadata"]["name"] != chosen], pod) is None


@pytest.mark.parametrize("value", ["", "high", "07", "+7", "-0", "7.0", "1_0", " 7", "7\n", str(2**63), "9" * 5000])
def test_what_is_no_plain_int64_is_neither_greater_nor_less(value):
    for operator in ("Gt", "Lt"):
        assert not Toleration("k", operator, "5").tolerates(Taint("k", "NoSchedule", value))
        assert not Toleration("k", operator, value).tolerates(Taint("k", "NoSchedule", "5"))


@pytest.mark.parametrize("prevents", [True, False])
def test_a_driver_may_keep_pods_off_the_nodes_that_lack_it(run, prevents):
    def csi_node(name, driver):
        return b.manifest(STORAGE, "CSINode", name, spec={"drivers": [{"name": driver, "nodeID": name}]})

    driver = b.manifest(STORAGE, "CSIDriver", DRIVER, spec={"preventPodSchedulingIfMissing": prevents})
    lacking = [driver, storage_class(), claim("data"), b.node("bare"), b.node("other"), csi_node("other", "other")]
    pod = b.pod("p", volumes=mounting("data"))
    assert (planned_node(run, lacking, pod) is None) == prevents
    if prevents:
        assert f"the CSI driver {DRIVER}" in run("plan", cluster=lacking, file=[pod])[1]
        assert planned_node(run, [*lacking, b.node("ready"), csi_node("ready", DRIVER)], pod) == "ready"
        assert planned_node(run, lacking, b.pod("p"))
