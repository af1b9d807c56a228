"""Checks at start-up, so that a faulty set-up ends in one clear line and not in a scheduler that never binds."""

import asyncio

import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.manifests.provisioning import REQUESTS, TEMPLATES
from gangsched.manifests.resources import CUSTOM_RESOURCES, RESOURCES, CustomResource
from gangsched.manifests.workloads import WorkloadKind
from gangsched.model.errors import UserError
from gangsched.model.groups import OURS
from gangsched.model.policy import Policy
from gangsched.operator.eviction.record import RecordName
from gangsched.operator.optional_kinds import is_served
from gangsched.operator.permissions import ADVICE, Permission, denied, on_kind

log = structlog.get_logger()

_TIMEOUT = 15

_WRITES = (
    Permission("get", "", "pods"),
    Permission("create", "", "pods/binding"),
    Permission("create", "", "pods/eviction"),
    Permission("patch", "", "pods/status"),
    Permission("patch", "", "persistentvolumeclaims"),
    Permission("patch", "", "persistentvolumes"),
    Permission("create", "events.k8s.io", "events"),
    Permission("list", "apiextensions.k8s.io", "customresourcedefinitions"),
    Permission("watch", "apiextensions.k8s.io", "customresourcedefinitions"),
)


async def served_custom_resources(api: Api) -> list[CustomResource]:
    try:
        async with asyncio.timeout(api.request_timeout or _TIMEOUT):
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
        elif reply.status == 403 and await is_served(api, resource):
            raise UserError(f"this user may not list {resource.name}; {ADVICE}")
        elif resource.group == OURS.api_group and resource.plural == "podgroups":
            advice = "run `gangsched crds | kubectl apply --server-side -f -`"
            raise UserError(f"the CRD {resource.name} is not installed; {advice}")
    return served


async def check_permissions(
    api: Api, served: list[CustomResource], lease: tuple[str, str] | None, policy: Policy
) -> None:
    """Raise a `UserError` that names every missing permission. `lease` is the Lease's namespace and name."""
    needed = [*_WRITES, *(Permission("watch", each.group, each.plural) for each in RESOURCES)]
    for each in served:
        needed += [Permission(verb, each.group, each.plural) for verb in ("get", "watch")]
        needed.append(Permission("patch", each.group, each.status_resource))
    if policy.provisioning_class:
        verbs = ("list", "watch", "create", "delete")
        needed += [Permission(verb, each.group, each.plural) for each in (REQUESTS, TEMPLATES) for verb in verbs]
    if lease:
        needed += [Permission(verb, "coordination.k8s.io", "leases", *lease) for verb in ("get", "update")]
        needed.append(Permission("create", "coordination.k8s.io", "leases", lease[0]))
    if missing := await denied(api, needed):
        raise UserError(f"this user may not {', '.join(map(str, missing))}; {ADVICE}")


async def warn_of_missing_permissions(api: Api, kinds: list[WorkloadKind], record: RecordName) -> None:
    """Scheduling works without these, but an eviction may then cost more than it should."""
    needs = {
        "evicting a Job's pods counts as their failure": [Permission("patch", "", "pods")],
        "a disruption budget can keep a team from its guarantee": [Permission("delete", "", "pods")],
        "a crash may leave a gang half evicted": [
            Permission(verb, "", "configmaps", *record) for verb in ("get", "create", "patch")
        ],
        "pods are evicted where their workload could be suspended": [
            on_kind("patch", kind) for kind in kinds if kind.suspend
        ],
    }
    for effect, needed in needs.items():
        if missing := await denied(api, needed):
            log.warning("permissions are missing", missing=list(map(str, missing)), effect=effect, advice=ADVICE)
