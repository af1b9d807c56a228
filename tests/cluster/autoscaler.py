"""A stand-in for Cluster Autoscaler, whose steps a test calls one by one, and the CRD that it would bring."""

from tests.cluster.builders import GPU, manifest, node
from tests.cluster.waiting import eventually
from tests.packaging.helm import only, render

CLASS = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"
REQUEST = "autoscaling.x-k8s.io/v1/ProvisioningRequest"
_RBAC = "rbac.authorization.k8s.io/v1"


def _object(required, **properties):
    return {"type": "object", "required": required.split(), "properties": properties}


def crd():
    """It refuses what the autoscaler's own does: over 32 pod sets, a count of 0, a bad name, any change to the spec."""
    name = {"type": "string", "maxLength": 253, "pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"}
    count = {"type": "integer", "minimum": 1}
    pod_set = _object("count podTemplateRef", count=count, podTemplateRef=_object("name", name=name))
    pod_sets = {"type": "array", "minItems": 1, "maxItems": 32, "items": pod_set}
    spec = _object("podSets provisioningClassName", podSets=pod_sets, provisioningClassName=name)
    spec["x-kubernetes-validations"] = [{"rule": "self == oldSelf"}]
    schema = _object("spec", spec=spec, status={"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    return manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "provisioningrequests.autoscaling.x-k8s.io",
        spec={
            "group": "autoscaling.x-k8s.io",
            "scope": "Namespaced",
            "names": {"kind": "ProvisioningRequest", "plural": "provisioningrequests"},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    )


async def grant(cluster, account):
    """Give the scheduler's account what the chart does once a class is set."""
    rules = only("ClusterRole", await render(provisioningClass=CLASS, aggregateRoles=False))["rules"]
    subjects, role = [{"kind": "User", "name": account.user}], {"kind": "ClusterRole", "name": "provisioning"}
    await cluster.create(
        manifest(_RBAC, "ClusterRole", "provisioning", rules=rules),
        manifest(_RBAC, "ClusterRoleBinding", "provisioning", subjects=subjects, roleRef=role),
    )


class Autoscaler:
    def __init__(self, cluster):
        self._cluster, self._bought = cluster, 0

    async def install(self):
        await self._cluster.create(crd())

    async def requests(self):
        return await self._cluster.api.items(await self._cluster.path(REQUEST))

    async def until_asked(self, gang, after=None):
        async def check():
            found = [each for each in await self.requests() if _gang_of(each) == gang]
            assert len(found) == 1 and not (after and found[0]["metadata"]["uid"] == after["metadata"]["uid"])
            return found[0]

        return await eventually(check)

    async def until_nothing_is_left(self):
        async def check():
            assert await self.requests() + await self._cluster.api.items(await self._cluster.path("PodTemplate")) == []

        await eventually(check)

    async def pod_sets(self, request):
        """Each pod set's count and pod. The templates must exist as soon as the request does."""
        return [
            (each["count"], (await self._cluster.get("PodTemplate", each["podTemplateRef"]["name"]))["template"])
            for each in request["spec"]["podSets"]
        ]

    async def say(self, request, *kinds, message=""):
        now = request["metadata"]["creationTimestamp"]
        conditions = [
            {"type": kind, "status": "True", "reason": kind, "message": message, "lastTransitionTime": now}
            for kind in ("Accepted", *kinds)
        ]
        await self._cluster.patch(
            REQUEST, f"{request['metadata']['name']}/status", {"status": {"conditions": conditions}}
        )

    async def provision(self, request, labels=None):
        """Say that the nodes are bought, and return them for the test to create: one that just fits each pod."""
        bought = []
        for count, pod in await self.pod_sets(request):
            asked = pod["spec"]["containers"][0]["resources"]["requests"]
            selected = pod["spec"].get("nodeSelector", {}) | (labels or {})
            for _ in range(count):
                self._bought += 1
                bought.append(node(f"new-{self._bought}", asked["cpu"], gpu=asked.get(GPU, 0), labels=selected))
        await self.say(request, "Provisioned")
        return bought


def _gang_of(request):
    return request["metadata"]["annotations"]["gangsched.io/gang"]
