import json
from pathlib import Path

import msgspec
import pytest
import yaml

from gangsched.client.wire_format import decode_event
from gangsched.manifests.observing.dumps import observe_files
from gangsched.manifests.observing.kinds import BY_NAME
from gangsched.model.devices import (
    AllocatedDevice,
    ClaimEntry,
    DeviceCapacity,
    DeviceClaim,
    DeviceConstraint,
    DeviceId,
    DeviceRequest,
    RequestPolicy,
)
from gangsched.model.errors import UserError
from gangsched.model.nodes import Taint
from gangsched.model.pods import Pod
from gangsched.model.selectors import Requirement
from gangsched.model.tolerations import Toleration
from gangsched.model.workloads import Workload
from tests.cluster import builders as b

SAMPLE = Path(__file__).with_name("devices.yaml")
GPU_0 = {"driver": "x.io", "pool": "a", "device": "gpu-0"}


def sample():
    """A class, a slice, a template and a claim."""
    return list(yaml.safe_load_all(SAMPLE.read_text()))


def read(body):
    kind = BY_NAME[body["apiVersion"].rpartition("/")[0], body["kind"]]
    return kind.read(kind.decode(json.dumps(body).encode()))


def test_devices_have_qualified_names_and_share_what_they_have_in_common():
    first, second = read(sample()[1]).devices
    assert first.attributes == {"x.io/index": ("int", 0), "y.io/firmware": ("version", "1.2.3")}
    assert (first.capacity, first.node) == ({"x.io/memory": DeviceCapacity(1_024_000)}, "a")
    assert first.capacity is second.capacity
    assert first.attributes["y.io/firmware"] is second.attributes["y.io/firmware"]


def test_the_newer_fields_of_a_device():
    body, cores = sample()[1], {"cores": {"value": "2"}}
    policy = {"default": "1", "validRange": {"min": "1", "step": "500m"}}
    device = {
        "name": "link",
        "nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "Exists"}]}]},
        "capacity": {"lanes": {"value": "4", "requestPolicy": policy}},
        "allowMultipleAllocations": True,
        "consumesCounters": [{"counterSet": "chip", "counters": cores}],
        "taints": [{"key": "hot", "effect": "NoSchedule", "timeAdded": "2026-01-01T00:00:00Z"}],
    }
    shared = [{"name": "chip", "counters": cores}]
    body["spec"] |= {"nodeName": None, "perDeviceNodeSelection": True, "devices": [device], "sharedCounters": shared}
    (link,) = (pool := read(body)).devices
    assert (link.node, link.reach, link.is_shareable) == (None, (Requirement("rack", "Exists", ()),), True)
    assert link.capacity["x.io/lanes"].policy == RequestPolicy(1000, least=1000, step=500)
    assert link.counters == pool.counters == (("chip", "cores", 2000),)
    assert link.taints == (Taint("hot", "NoSchedule"),)


@pytest.mark.parametrize("field", [{"future": 1}, {"attributes": {"numa": {"ints": [0]}}}, {"attributes": {"a": {}}}])
def test_a_device_that_we_do_not_understand_is_left_out(field):
    body = sample()[1]
    body["spec"]["devices"][0] |= field
    assert [each.name for each in read(body).devices] == ["gpu-1"]


def test_requests_and_constraints():
    body = sample()[3]
    tolerant = {"tolerations": [{"key": "hot", "tolerationSeconds": 9}], "capacity": {"requests": {"lanes": "2"}}}
    choices = [{"name": "all", "allocationMode": "All"}, {"name": "two", "count": 2, **tolerant}]
    body["spec"]["devices"] = {
        "requests": [{"name": "gpu", "firstAvailable": [each | {"deviceClassName": "gpu"} for each in choices]}],
        "constraints": [{"distinctAttribute": "x.io/index", "requests": ["gpu"]}],
    }
    spec = read(body).spec
    two = DeviceRequest("gpu/two", "gpu", 2, (), False, (Toleration("hot", "Equal"),), (9,), (("lanes", 2000),))
    assert spec.requests == ((DeviceRequest("gpu/all", "gpu", None), two),)
    assert spec.constraints == (DeviceConstraint("x.io/index", ("gpu",), is_distinct=True),)


def test_equal_specs_are_one_object():
    *_, template, claim = map(read, sample())
    assert template.spec is claim.spec
    assert claim.config[0].parameters == b'{"token":"hunter2"}'


def test_an_unknown_field_is_named_and_the_claim_still_holds_its_devices():
    device_class, _, _, body = sample()
    body["spec"]["devices"]["requests"][0]["exactly"]["future"] = 1
    result = GPU_0 | {"request": "gpu", "shareID": "s", "consumedCapacity": {"memory": "1"}}
    body["status"] = {
        "allocation": {"devices": {"results": [result]}},
        "reservedFor": [{"resource": "pods", "uid": "p"}, {"apiGroup": "x.io", "resource": "pods", "uid": "q"}],
        "devices": [GPU_0 | {"conditions": [{"type": "Up", "status": "True"}, {"type": "Bad", "status": "False"}]}],
    }
    claim, held = read(body), DeviceId("x.io", "a", "gpu-0")
    assert claim.spec.unsupported == "spec.devices.requests[0].exactly.future"
    assert claim.allocation.devices == (AllocatedDevice("gpu", held, share=(("x.io/memory", 1000),)),)
    assert (claim.reserved_for, claim.other_consumers, claim.conditions) == (("p",), 1, {(held, "Up")})
    device_class["spec"] |= {"future": 1, "extendedResourceName": "x.io/gpu"}
    assert (read(device_class).unsupported, read(device_class).resource) == ("spec.future", "x.io/gpu")


@pytest.mark.parametrize("depth", [*range(900, 1000, 10), 4000])
def test_deep_parameters_hurt_only_their_claim(depth):
    text = json.dumps({"type": "ADDED", "object": sample()[3]}).replace('"hunter2"', "[" * depth + '"]"' + "]" * depth)
    kind = BY_NAME["resource.k8s.io", "ResourceClaim"]
    claim = kind.read(kind.decode(decode_event(text.encode()).object))
    assert "nested too deeply" in (claim.spec.unsupported or "") or claim.config[0].parameters.count(b"[") == depth


@pytest.mark.parametrize(("selector", "selects"), [(None, False), ({}, True), ({"pool": "a"}, True)])
def test_a_taint_rule_needs_a_selector(selector, selects):
    spec = {"deviceSelector": selector, "taint": {"key": "hot", "effect": "NoExecute"}}
    rule = read(b.manifest("resource.k8s.io/v1alpha3", "DeviceTaintRule", "hot", spec=spec))
    assert (rule.selects, rule.pool, rule.taint) == (selects, (selector or {}).get("pool"), Taint("hot", "NoExecute"))


def test_a_pod_names_its_claims():
    entries = [{"name": name, "resourceClaimTemplateName": "one"} for name in ("made", "due", "needless")]
    body = b.pod("p", resourceClaims=[{"name": "named", "resourceClaimName": "shared"}, *entries])
    body["status"] = {
        "resourceClaimStatuses": [{"name": "made", "resourceClaimName": "p-made"}, {"name": "needless"}],
        "extendedResourceClaimStatus": {"resourceClaimName": "p-extended", "requestMappings": []},
    }
    pod = read(body)
    assert pod.claims == (ClaimEntry("shared"), ClaimEntry("p-made", "one"), ClaimEntry(None, "one"))
    assert (pod.extended_claim, pod.shape.unsupported) == ("p-extended", None)


def test_pods_from_a_file_get_claims_of_their_own(tmp_path):
    entries = [{"name": name, "resourceClaimTemplateName": name} for name in ("one", "missing")]
    (tmp_path / "job.json").write_bytes(msgspec.json.encode(b.job("train", 2, resourceClaims=entries)))
    facts = observe_files([str(tmp_path), str(SAMPLE)]).facts
    owners = {each.name: each.owner for each in facts if isinstance(each, DeviceClaim)}
    pods = [each for each in facts if isinstance(each, Pod)]
    assert [owners[each.claims[0].claim] for each in pods] == [each.uid for each in pods]
    assert [each.claims[1] for each in pods] == [ClaimEntry(None, "missing")] * 2
    (job,) = (each for each in facts if isinstance(each, Workload))
    assert job.templates[0].pod.claims[0] == ClaimEntry(None, "one")


@pytest.mark.parametrize(
    ("right", "wrong", "error"),
    [
        ("count: 1", "cuont: 1", r"line 33: .*exactly\.cuont is not in resource.k8s.io/v1"),
        ("count: 1", "count: -1", r"line 33: .*exactly\.count: Expected `int` >= 0"),
        ("{int: 1}", "{int: one}", r"ResourceSlice a: spec.devices\[1\].attributes"),
        ("nodeName: a", "", "need nodeName, allNodes"),
        ("1Ki", "1KB", "'1KB' is not a quantity"),
    ],
)
def test_a_fault_in_a_written_manifest_is_an_error(tmp_path, right, wrong, error):
    (tmp_path / "devices.yaml").write_text(SAMPLE.read_text().replace(right, wrong))
    with pytest.raises(UserError, match=error):
        observe_files([str(tmp_path)])
