"""Checks at start-up, so that a faulty set-up ends in one clear line and not in a scheduler that never binds."""

import asyncio
from typing import NamedTuple

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.manifests.resources import CUSTOM_RESOURCES, RESOURCES, CustomResource
from gangsched.model.errors import UserError
from gangsched.model.groups import Dialect

_TIMEOUT = 15
_ADVICE = "docs/reference/permissions.md lists the permissions that it needs"


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{f' ({self.group})' if self.group else ''}{where}"


_WRITES = (
    Permission("get", "", "pods"),
    Permission("create", "", "pods/binding"),
    Permission("create", "", "pods/eviction"),
    Permission("patch", "", "pods/status"),
    Permission("patch", "batch", "jobs"),
    Permission("patch", "", "persistentvolumeclaims"),
    Permission("patch", "", "persistentvolumes"),
    Permission("create", "events.k8s.io", "events"),
    Permission("list", "apiextensions.k8s.io", "customresourcedefinitions"),
    Permission("watch", "apiextensions.k8s.io", "customresourcedefinitions"),
)


async def served_custom_resources(api: Api) -> list[CustomResource]:
    try:
        async with asyncio.timeout(_TIMEOUT):
            reply = await api.send("GET", "/api")
    except (*TRANSPORT_ERRORS, ValueError) as error:
        raise api.unreachable(error) from None
    if reply.status in (401, 403):
        raise api.refusal(reply)

    replies = await asyncio.gather(*(api.read(f"{each.path}?limit=1") for each in CUSTOM_RESOURCES))
    served = []
    for resource, reply in zip(CUSTOM_RESOURCES, replies, strict=True):
        if reply.ok:
            served.append(resource)
        elif reply.status == 403 and (await api.read(resource.path.rpartition("/")[0])).ok:
            raise UserError(f"this user may not list {resource.name}; {_ADVICE}")
        elif resource.group == Dialect.OURS and resource.plural == "podgroups":
            advice = "run `gangsched crds | kubectl apply --server-side -f -`"
            raise UserError(f"the CRD {resource.name} is not installed; {advice}")
    return served


async def check_permissions(api: Api, served: list[CustomResource], lease: tuple[str, str] | None) -> None:
    """Raise a `UserError` that names every missing permission. `lease` is the Lease's namespace and name."""
    needed = [*_WRITES, *(Permission("watch", each.api_version.rpartition("/")[0], each.plural) for each in RESOURCES)]
    for each in served:
        status = each.plural if each.group == Dialect.VOLCANO else f"{each.plural}/status"
        needed += [Permission(verb, each.group, each.plural) for verb in ("get", "watch")]
        needed.append(Permission("patch", each.group, status))
    if lease:
        needed += [Permission(verb, "coordination.k8s.io", "leases", *lease) for verb in ("get", "update")]
        needed.append(Permission("create", "coordination.k8s.io", "leases", lease[0]))
    denied = await asyncio.gather(*(_is_denied(api, permission) for permission in needed))
    if missing := [str(permission) for permission, is_denied in zip(needed, denied, strict=True) if is_denied]:
        raise UserError(f"this user may not {', '.join(missing)}; {_ADVICE}")


async def _is_denied(api: Api, permission: Permission) -> bool:
    """If the server does not answer, this returns False, since an outage must not end the scheduler."""
    resource, _, subresource = permission.resource.partition("/")
    asked = permission._asdict() | {"resource": resource, "subresource": subresource}
    try:
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        reply = await api.send("POST", path, {"spec": {"resourceAttributes": asked}})
    except TRANSPORT_ERRORS:
        return False
    return reply.ok and not reply.json()["status"]["allowed"]
