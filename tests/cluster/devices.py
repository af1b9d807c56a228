"""Manifests for Dynamic Resource Allocation, and a check of every version of every claim."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager

from gangsched.sandbox.control_plane import Features
from tests.cluster.builders import manifest

API = "resource.k8s.io/v1"
CLAIM = f"{API}/ResourceClaim"
DRIVER = "gpu.example.com"
FINALIZER = "resource.kubernetes.io/delete-protection"
KUBERNETES = "1.34.3"
"""Tests of devices start this version, whichever the other tests use, since older ones do not serve the API."""
_ALPHA_GATES = (
    "DRAConsumableCapacity",
    "DRADeviceBindingConditions",
    "DRADeviceTaints",
    "DRAExtendedResource",
    "DRAPartitionableDevices",
)
ALPHA = Features(_ALPHA_GATES, ("resource.k8s.io/v1alpha3",))


def cel(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def opaque(**parameters):
    return {"opaque": {"driver": DRIVER, "parameters": parameters}}


def device_class(name="gpu", **spec):
    return manifest(API, "DeviceClass", name, spec={"selectors": cel(f"device.driver == '{DRIVER}'"), **spec})


def gpus(count, **fields):
    return [{"name": f"gpu-{index}", **fields} for index in range(count)]


def pool(name, devices, **spec):
    """A pool of one slice. It is on the node of that name, unless `spec` says where."""
    where = {} if spec.keys() & {"allNodes", "nodeSelector", "perDeviceNodeSelection"} else {"nodeName": name}
    identity = {"name": name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "pool": identity, "devices": devices, **where, **spec}
    return manifest(API, "ResourceSlice", name, spec=spec)


def ask(count=1, name="gpu", **exactly):
    return {"name": name, "exactly": {"deviceClassName": "gpu", "count": count, **exactly}}


def claim(name, *requests, **devices):
    return manifest(API, "ResourceClaim", name, spec={"devices": {"requests": requests or [ask()], **devices}})


def claim_template(name, *requests, **devices):
    return manifest(API, "ResourceClaimTemplate", name, spec={"spec": claim(name, *requests, **devices)["spec"]})


def own(template):
    """Options for a pod that gets a claim of its own from the template."""
    return {"resourceClaims": [{"name": "devices", "resourceClaimTemplateName": template}]}


def using(name):
    return {"resourceClaims": [{"name": "devices", "resourceClaimName": name}]}


def results(body):
    return body.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])


def consumers(body):
    return sorted(each["name"] for each in body.get("status", {}).get("reservedFor", ()))


def claim_names(pod):
    status = pod["status"]
    made = [*status.get("resourceClaimStatuses", ()), status.get("extendedResourceClaimStatus", {})]
    entries = (*pod["spec"].get("resourceClaims", ()), *made)
    return [each["resourceClaimName"] for each in entries if "resourceClaimName" in each]


@asynccontextmanager
async def checking_claims(api):
    """Fails if a device was ever in two claims, or a claim was allocated without its finalizer or a consumer."""
    faults, holders = [], defaultdict(set)

    async def follow():
        async for body, gone in api.follow(f"/apis/{API}/resourceclaims"):
            name, held = body["metadata"]["name"], [] if gone else results(body)
            for names in holders.values():
                names.discard(name)
            if held and not (FINALIZER in body["metadata"].get("finalizers", ()) and consumers(body)):
                faults.append(f"nothing would free {name}")
            for each in held:
                if not each.get("adminAccess"):
                    names = holders[each["pool"], each["device"], each.get("shareID")]
                    faults.extend(f"{each['device']} is in both {other} and {name}" for other in names)
                    names.add(name)

    following = asyncio.create_task(follow())
    try:
        yield
        assert not following.done()
    finally:
        following.cancel()
    assert faults == []
