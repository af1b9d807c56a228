"""What the commands say of gangs with DRA claims, on the sandbox's devices."""

import json

import pytest

from gangsched.sandbox import devices
from gangsched.sandbox.nodes import fleet

GPUS = "deviceclass.resource.kubernetes.io/gpu.nvidia.com"


def manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def gpu_nodes(count, extended=None):
    nodes = fleet(count, cpu="32", memory="256Gi", gpus=0)
    published = devices.gpus(nodes, 8)
    if extended:
        published[0]["spec"]["extendedResourceName"] = extended
    return nodes + published


def job(name, size, gpus=0, minimum="all", limits=None, annotations=None, **fields):
    """A Job, after the template of its pods' claims."""
    request = {"name": "gpus", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": gpus}}
    spec = {"spec": {"devices": {"requests": [request]}}}
    template = manifest("resource.k8s.io/v1", "ResourceClaimTemplate", name, spec=spec)
    container = {"name": "main", "image": "none", "resources": {"limits": limits or {"cpu": "1"}}}
    pod = {"schedulerName": "gangsched", "restartPolicy": "Never", "containers": [container], **fields}
    if gpus:
        pod["resourceClaims"] = [{"name": "gpus", "resourceClaimTemplateName": name}]
    meta = {"annotations": {"gangsched.io/min-member": minimum, **(annotations or {})}}
    spec = {"parallelism": size, "completions": size, "template": {"metadata": meta, "spec": pod}}
    return [template] * bool(gpus) + [manifest("batch/v1", "Job", name, spec=spec)]


@pytest.fixture
def answer(run):
    def answer(*words, **inputs):
        _, output, errors = run(*words, "-o", "json", **inputs)
        assert output, errors
        return json.loads(output)

    return answer


def suggestions(outcome):
    return [each["text"] for each in outcome["suggestions"]]


def test_a_gang_that_is_too_large_is_offered_nodes_with_devices(answer):
    [outcome] = answer("plan", cluster=gpu_nodes(2), file=job("train", 4, 8))["gangs"]

    assert outcome["gang"]["message"].startswith("needs 4 x (8 gpu.nvidia.com devices, 1 cpu); 2 fit")
    assert outcome["gang"]["needs"][GPUS] == "32"
    assert suggestions(outcome) == ["add 2 more nodes like node-0", "lower gangsched.io/min-member to 2"]


def test_nothing_is_suggested_for_a_claim_that_no_node_could_meet(answer):
    [outcome] = answer("plan", cluster=gpu_nodes(2), file=job("train", 1, 9, nodeSelector={"a": "b"}))["gangs"]

    assert (outcome["verdict"], suggestions(outcome)) == ("Waits", [])


def test_a_plain_request_for_devices_can_be_lowered(answer):
    wanted = job("train", 1, limits={"nvidia.com/gpu": "9"})

    [outcome] = answer("plan", cluster=gpu_nodes(2, "nvidia.com/gpu"), file=wanted)["gangs"]

    assert "request at most 8 nvidia.com/gpu a member, not 9" in suggestions(outcome)


def test_a_limit_on_devices_is_not_escaped_by_a_lower_request(answer):
    queue = manifest("gangsched.io/v1alpha1", "GangQueue", "default", spec={"limit": {GPUS: "7"}})

    [outcome] = answer("plan", cluster=[*gpu_nodes(2), queue], file=job("train", 1, 8))["gangs"]

    assert suggestions(outcome) == ["raise the limit of queue default to 8 gpu.nvidia.com devices"]


def test_added_members_get_claims_of_their_own(answer):
    [outcome] = answer("plan", cluster=gpu_nodes(2), file=job("train", 2, 8, minimum="3"))["gangs"]

    assert [each for each in suggestions(outcome) if "1 member" in each and "then add 1 more node like" in each]


def test_a_higher_priority_is_suggested_with_the_evictions_that_free_the_devices(answer):
    urgent = manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=100)

    _, second = answer("plan", cluster=[*gpu_nodes(2), urgent], file=job("a", 2, 8) + job("b", 2, 8))["gangs"]

    assert "use the priority class urgent; that evicts 2 pods" in suggestions(second)


def test_a_gang_does_not_start_before_its_driver_has_reported(answer):
    cluster = gpu_nodes(1)
    for device in cluster[-1]["spec"]["devices"]:
        device |= {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Broken"]}

    [outcome] = answer("plan", cluster=cluster, file=job("train", 1, 2))["gangs"]

    assert (outcome["verdict"], outcome["gang"]["reason"]) == ("Waits", "WaitingForDevices")
    assert "Attached" in outcome["gang"]["message"]


def test_the_simulator_counts_devices_and_gives_evicted_pods_new_claims(answer):
    urgent = manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=100)
    hour, later = {"simulate.gangsched.io/runtime": "1h"}, {"simulate.gangsched.io/submit": "30m"}
    first = job("a", 2, 8, annotations=hour, terminationGracePeriodSeconds=0)
    second = job("b", 1, 8, annotations=hour | later, priorityClassName="urgent")

    figures = answer("simulate", file=[*gpu_nodes(2), urgent, *first, *second])

    assert (figures["resource"], figures["jobs"], figures["evictions"]) == (GPUS, 2, 1)
    assert figures["utilization"] == pytest.approx((16 * 1.5 + 8) / (16 * 2.5))


def test_the_simulator_counts_a_device_once_however_many_nodes_reach_it(answer):
    *cluster, common, _ = gpu_nodes(2)
    del common["spec"]["nodeName"]
    common["spec"]["allNodes"] = True
    wanted = job("a", 2, 4, annotations={"simulate.gangsched.io/runtime": "1h"})

    assert answer("simulate", file=[*cluster, common, *wanted])["utilization"] == 1


def test_the_simulator_says_that_shares_are_an_upper_bound(run):
    cluster = gpu_nodes(1)
    for device in cluster[-1]["spec"]["devices"]:
        device["allowMultipleAllocations"] = True

    _, output, errors = run("simulate", "--default-runtime=1h", file=cluster + job("a", 2, 1))

    assert "the most shares they could give: gpu.nvidia.com devices" in output + errors
