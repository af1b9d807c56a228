"""ProvisioningRequests, with a stand-in for Cluster Autoscaler."""

import msgspec
import pytest

from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest
from gangsched.sandbox.pod_life import SHUTDOWN_SECONDS
from tests.cluster.autoscaler import CLASS, CONSUMES, Autoscaler, grant
from tests.cluster.builders import gang, manifest, members, node, nodes, pod, pod_group, priority_class
from tests.cluster.commands import ask
from tests.cluster.waiting import eventually

FLAG = f"--provisioning-class={CLASS}"
RACK = "example.com/rack"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@pytest.fixture
async def autoscaler(cluster, chart_account):
    await grant(cluster, chart_account)
    return Autoscaler(cluster)


async def until_consuming(cluster, name, request):
    async def check():
        named = {each["metadata"].get("annotations", {}).get(CONSUMES) for each in await cluster.pods(name)}
        assert named == {request and request["metadata"]["name"]}

    await eventually(check)


async def until_said(cluster, name, words):
    async def check():
        assert words in (await cluster.get("PodGroup", name)).get("status", {}).get("message", "")

    await eventually(check)


def shape_of(body, namespace):
    body = body | {"metadata": body["metadata"] | {"namespace": namespace}}
    return read_pod(msgspec.convert(body, PodManifest)).shape


async def test_a_gang_gets_all_its_nodes_across_a_crash(cluster, autoscaler, stopped_scheduler):
    scheduler = stopped_scheduler
    await autoscaler.install()
    await scheduler.start(FLAG)
    workers = members("train", 2, 4, gpu=8, first=1)
    group = await cluster.create(pod_group("train", 3, topology={"required": RACK}))
    await cluster.create([*members("train", 1, 2), *workers])
    request = await autoscaler.until_asked("train")
    assert request["spec"]["provisioningClassName"] == CLASS
    assert request["metadata"]["ownerReferences"][0]["uid"] == group["metadata"]["uid"]
    pod_sets = await autoscaler.pod_sets(request)
    assert [count for count, _ in pod_sets] == [1, 2]
    assert {each["spec"]["affinity"]["podAffinity"][REQUIRED][0]["topologyKey"] for _, each in pod_sets} == {RACK}
    await cluster.until_waiting("train", "Provisioning")
    await until_consuming(cluster, "train", request)

    first, *others = await autoscaler.provision(request, labels={RACK: "r1"})
    await cluster.create(first)
    assert (await cluster.until_condition("train", "Reserved"))["reason"] == "Provisioning"
    await scheduler.crash()
    await cluster.create(*gang("small", 1))
    await scheduler.start(FLAG)
    await until_said(cluster, "small", "holds the room for the rest of its new nodes")
    assert (await autoscaler.until_asked("train"))["metadata"]["uid"] == request["metadata"]["uid"]
    status = await ask(cluster, "status")
    assert [each["reason"] for each in status["gangs"]] == ["Provisioning"] * 2 and not status["notes"]
    assert "AddNodes" in str((await ask(cluster, "explain", "train"))["suggestions"])

    await cluster.delete("Pod", "small-0")
    await cluster.create(others)
    await cluster.until_bound("train", 3)
    await autoscaler.until_nothing_is_left()
    assert len(scheduler.writes("^POST .*/provisioningrequests$")) == 2


async def test_requests_that_end_leave_nothing_behind(cluster, autoscaler, stopped_scheduler):
    await autoscaler.install()
    await stopped_scheduler.start(FLAG)
    endings = {
        "Failed": "has failed",
        "BookingExpired": "has expired",
        "CapacityRevoked": "has had its nodes taken back",
    }
    names = [*map(str.lower, endings), "deleted"]
    await cluster.create([body for name in names for body in gang(name, 2)])
    requests = {name: await autoscaler.until_asked(name) for name in names}
    for name, request in requests.items():
        await until_consuming(cluster, name, request)
    for kind in endings:
        await autoscaler.say(requests[kind.lower()], kind, message="out of stock")
    await cluster.delete("Pod", "deleted-0", "deleted-1")
    await autoscaler.until_nothing_is_left()
    for kind, words in endings.items():
        await until_said(cluster, kind.lower(), f"{words} (out of stock), so it asks for nodes again at")
        await until_consuming(cluster, kind.lower(), None)
    await cluster.until_event("failed", "ProvisioningFailed")
    await stopped_scheduler.settle(1)


async def test_the_crd_may_come_late_and_a_template_asks_what_its_pods_do(cluster, autoscaler, stopped_scheduler):
    left_by_a_crash = manifest("v1", "PodTemplate", "gangsched-0-0", template={"spec": pod("any")["spec"]})
    left_by_a_crash["metadata"]["annotations"] = {"internal.gangsched.io/scheduler": "gangsched"}
    term = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": RACK}
    generation = {"key": "generation", "operator": "Gt", "values": ["3"]}
    not_there = {"key": "metadata.name", "operator": "NotIn", "values": ["old"]}
    picky = pod(
        "picky",
        "1500m",
        gpu=2,
        resources={"memory": "3Gi", "hugepages-2Mi": "4Mi"},
        nodeSelector={"pool": "gpu"},
        tolerations=[{"key": "spot", "operator": "Exists"}],
        topologySpreadConstraints=[term | {"maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}],
        affinity={
            "nodeAffinity": {
                REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [generation], "matchFields": [not_there]}]}
            },
            "podAntiAffinity": {REQUIRED: [term | {"namespaceSelector": {}}]},
        },
    )
    picky["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    picky = await cluster.create(left_by_a_crash, node("old"), picky)
    await stopped_scheduler.start(FLAG)
    await cluster.until_waiting("picky", "ExceedsCluster")
    assert stopped_scheduler.logged("a CRD is not installed")
    assert not await cluster.get("PodTemplate", "gangsched-0-0")

    await autoscaler.install()
    ((_, template),) = await autoscaler.pod_sets(await autoscaler.until_asked("Pod/picky"))
    assert shape_of(template, cluster.namespace) == shape_of(picky, cluster.namespace)
    await cluster.until_waiting("picky", "Provisioning")
    await cluster.delete("Pod", "picky")
    await autoscaler.until_nothing_is_left()


async def test_a_preemptor_is_nominated_until_it_is_bound(cluster, scheduler):
    await cluster.create(nodes(1), priority_class("urgent", 10), pod("low", 4, annotations={SHUTDOWN_SECONDS: "30"}))
    await cluster.until_bound("low", 1)
    await cluster.create(pod("high", 4, priorityClassName="urgent"))
    await cluster.until_status("high", "Pod", nominatedNodeName="node-0")
    await cluster.delete("Pod", "low", force=True)
    await cluster.until_status("high", "Pod", phase="Running", nominatedNodeName=None)
