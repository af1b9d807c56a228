"""Asks the API server what the scheduler's account may do."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.manifests.workloads import WorkloadKind

ADVICE = "docs/reference/permissions.md lists the permissions that it needs"


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{f' ({self.group})' if self.group else ''}{where}"


def on_kind(verb: str, kind: WorkloadKind) -> Permission:
    return Permission(verb, kind.resource.group, kind.resource.plural)


async def denied(api: Api, needed: Sequence[Permission]) -> list[Permission]:
    answers = await asyncio.gather(*(_is_denied(api, permission) for permission in needed))
    return [permission for permission, is_denied in zip(needed, answers, strict=True) if is_denied]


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
