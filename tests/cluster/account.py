"""The service account under which the tests run the scheduler. It has the chart's permissions and no others."""

from contextlib import asynccontextmanager

from gangsched.sandbox.api import MERGE, Api
from tests.cluster.waiting import eventually
from tests.packaging.helm import only, render

# The namespace of the sandbox's kubeconfigs, and so of the Lease.
_NAMESPACE = "default"
RECORD = f"/api/v1/namespaces/{_NAMESPACE}/configmaps/gangsched-evictions"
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
    def __init__(self, token, name, role, cluster_role):
        self.token = token
        self.user = f"system:serviceaccount:{_NAMESPACE}:{name}"
        self._role = role
        self._cluster_role = cluster_role

    @classmethod
    async def create(cls, plane):
        bodies = await render(f"--namespace={_NAMESPACE}", aggregateRoles=False)
        name = only("ServiceAccount", bodies)["metadata"]["name"]
        async with Api(plane.endpoint) as api:
            for kind, collection in _COLLECTIONS.items():
                await api.request("POST", collection, only(kind, bodies))
            await eventually(lambda: may(api, f"system:serviceaccount:{_NAMESPACE}:{name}", "list", "pods"))
            return cls(await token_for(api, _NAMESPACE, name), name, only("Role", bodies), only("ClusterRole", bodies))

    async def allow_lease(self, api, name):
        """The chart grants one Lease by name, and a test has its own so as not to wait out another test's."""
        names = [name, f"{name}-evictions", f"{name}-heartbeat"]
        for role in (self._role, self._cluster_role):
            rules = [
                rule | {"resourceNames": [*rule["resourceNames"], *names]} if "resourceNames" in rule else rule
                for rule in role["rules"]
            ]
            path = f"{_COLLECTIONS[role['kind']]}/{role['metadata']['name']}"
            await api.request("PATCH", path, {"rules": rules}, content_type=MERGE)

    @asynccontextmanager
    async def lacking(self, api, verbs, resource, group=""):
        """Take some of its verbs on one resource away for a while, and wait each time until that is in force."""
        role = self._role if resource == "configmaps" else self._cluster_role
        path = f"{_COLLECTIONS[role['kind']]}/{role['metadata']['name']}"
        rules = (await api.request("GET", path))["rules"]
        fewer = [
            rule | {"verbs": [verb for verb in rule["verbs"] if verb not in verbs]}
            if (rule["apiGroups"], rule["resources"]) == ([group], [resource])
            else rule
            for rule in rules
        ]

        async def put_in_force(rules, allowed):
            async def check():
                where = {"group": group, "namespace": _NAMESPACE, "name": RECORD.rpartition("/")[2]}
                assert await may(api, self.user, verbs[0], resource, **where) == allowed

            await api.request("PATCH", path, {"rules": [rule for rule in rules if rule["verbs"]]}, content_type=MERGE)
            await eventually(check)

        try:
            await put_in_force(fewer, False)
            yield
        finally:
            await put_in_force(rules, True)
