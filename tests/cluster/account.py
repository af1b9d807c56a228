"""The service account under which the tests run the scheduler. It has the chart's permissions and no others."""

from gangsched.sandbox.api import MERGE, Api
from tests.cluster.waiting import eventually
from tests.packaging.helm import only, render

# The namespace of the sandbox's kubeconfigs, and so of the Lease.
_NAMESPACE = "default"
_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_COLLECTIONS = {
    "ServiceAccount": f"/api/v1/namespaces/{_NAMESPACE}/serviceaccounts",
    "ClusterRole": f"{_RBAC}/clusterroles",
    "ClusterRoleBinding": f"{_RBAC}/clusterrolebindings",
    "Role": f"{_RBAC}/namespaces/{_NAMESPACE}/roles",
    "RoleBinding": f"{_RBAC}/namespaces/{_NAMESPACE}/rolebindings",
    "FlowSchema": "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas",
}


async def token_for(api, namespace, account):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    return (await api.request("POST", path, {"spec": {"expirationSeconds": 86400}}))["status"]["token"]


async def may(api, user, verb, resource, *, group="", namespace="", name=""):
    resource, _, subresource = resource.partition("/")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {"user": user, "resourceAttributes": asked | {"namespace": namespace, "name": name}}
    review = await api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return review["status"]["allowed"]


class Account:
    def __init__(self, token, role):
        self.token = token
        self._role = role

    @classmethod
    async def create(cls, plane):
        bodies = await render(f"--namespace={_NAMESPACE}", aggregateRoles=False)
        name = only("ServiceAccount", bodies)["metadata"]["name"]
        async with Api(plane.endpoint) as api:
            for kind, collection in _COLLECTIONS.items():
                await api.request("POST", collection, only(kind, bodies))
            await eventually(lambda: may(api, f"system:serviceaccount:{_NAMESPACE}:{name}", "list", "pods"))
            return cls(await token_for(api, _NAMESPACE, name), only("Role", bodies))

    async def allow_lease(self, api, name):
        """The chart grants one Lease by name, and a test has its own so as not to wait out another test's."""
        rules = [
            rule | {"resourceNames": [*rule["resourceNames"], name]} if "resourceNames" in rule else rule
            for rule in self._role["rules"]
        ]
        path = f"{_COLLECTIONS['Role']}/{self._role['metadata']['name']}"
        await api.request("PATCH", path, {"rules": rules}, content_type=MERGE)
