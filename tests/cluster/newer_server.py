"""Makes the sandbox's server pass for one that has Kubernetes' own PodGroup, to a client behind the proxy.

The server hides any CRD of scheduling.k8s.io behind its built-in group, so the objects are kept under another name.
It also drops `spec.schedulingGroup`, so a pod carries the group's name as its `subdomain`.
"""

import re

from tests.cluster import builders as b

_REAL, _STORED = "scheduling.k8s.io", "imitation.example.com"
_RBAC = "rbac.authorization.k8s.io/v1"


def stored_as(version):
    return b.Dialect(f"{_STORED}/{version}", "")


def permissions(user):
    rules = [
        {"apiGroups": [_STORED], "resources": ["podgroups"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [_STORED], "resources": ["podgroups/status"], "verbs": ["patch"]},
    ]
    binding = {"subjects": [{"kind": "User", "name": user}], "roleRef": {"kind": "ClusterRole", "name": "imitation"}}
    return (
        b.manifest(_RBAC, "ClusterRole", "imitation", rules=rules),
        b.manifest(_RBAC, "ClusterRoleBinding", "imitation", **binding),
    )


def imitate(proxy):
    """The CRD's own name and spec stay as they are, since no CRD tells of a built-in kind."""

    def rewrite_reply(body):
        body = body.replace(f'"{_STORED}/'.encode(), f'"{_REAL}/'.encode())
        body = body.replace(f'"name":"{_STORED}"'.encode(), f'"name":"{_REAL}"'.encode())
        return re.sub(rb'"subdomain":("[^"]+")', rb'"schedulingGroup":{"podGroupName":\1}', body)

    proxy.rewrite_path = lambda path: re.sub(rf"^/apis/{_REAL}/(?=v1[ab])", f"/apis/{_STORED}/", path)
    proxy.rewrite_reply = rewrite_reply


def pod_group(version, name, min_count, **spec):
    spec = {"schedulingPolicy": {"gang": {"minCount": min_count}}, **spec}
    return b.manifest(stored_as(version).api_version, "PodGroup", name, spec=spec)


def members(name, count, cpu=1, **options):
    return [b.pod(f"{name}-{n}", cpu, labels={b.TAG: name}, subdomain=name, **options) for n in range(count)]
