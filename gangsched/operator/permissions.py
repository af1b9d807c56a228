"""Asks the API server what the scheduler's account may do."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.manifests.workloads import WorkloadKind

ADVICE = "docs/reference/permissions.md lists the permissions that it needs"
_API = "/apis/authorization.k8s.io/v1"
_NO_NAMESPACE = "no.namespace"
"""None can have this name, so only the rules of ClusterRoleBindings apply in it."""


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{f' ({self.group})' if self.group else ''}{where}"


class _Rule(msgspec.Struct, rename="camel"):
    verbs: list[str] = []
    api_groups: list[str] = []
    resources: list[str] = []
    resource_names: list[str] = []

    def grants(self, asked: Permission) -> bool:
        pairs = (asked.verb, self.verbs), (asked.group, self.api_groups), (asked.resource, self.resources)
        return not self.resource_names and all(word in words or "*" in words for word, words in pairs)


def on_kind(verb: str, kind: WorkloadKind) -> Permission:
    return Permission(verb, kind.resource.group, kind.resource.plural)


async def denied(api: Api, needed: Sequence[Permission]) -> list[Permission]:
    """One request shows what RBAC grants everywhere. Only the rest is asked about, since each needs a connection."""
    rules = await _rules(api)
    needed = [each for each in needed if not any(rule.grants(each) for rule in rules)]
    answers = await asyncio.gather(*(_is_denied(api, permission) for permission in needed))
    return [permission for permission, is_denied in zip(needed, answers, strict=True) if is_denied]


async def _rules(api: Api) -> list[_Rule]:
    with suppress(*TRANSPORT_ERRORS):
        reply = await api.send("POST", f"{_API}/selfsubjectrulesreviews", {"spec": {"namespace": _NO_NAMESPACE}})
        if reply.ok:
            return msgspec.convert(reply.json()["status"].get("resourceRules") or [], list[_Rule])
    return []


async def _is_denied(api: Api, permission: Permission) -> bool:
    """If the server does not answer, this returns False, since an outage must not end the scheduler."""
    resource, _, subresource = permission.resource.partition("/")
    asked = permission._asdict() | {"resource": resource, "subresource": subresource}
    try:
        reply = await api.send("POST", f"{_API}/selfsubjectaccessreviews", {"spec": {"resourceAttributes": asked}})
    except TRANSPORT_ERRORS:
        return False
    return reply.ok and not reply.json()["status"]["allowed"]
