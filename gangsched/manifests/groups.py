"""Reads a PodGroup of any dialect. One that cannot be read still becomes a value, which says why."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from gangsched.manifests.annotations import PREFIX
from gangsched.manifests.dialects import read_group_words
from gangsched.manifests.dialects.ours import read_settings
from gangsched.manifests.meta import Meta, Quantities, Wire, instant, read_amounts
from gangsched.manifests.podspec import ConditionManifest
from gangsched.model.groups import MAX_MEMBERS, Dialect, PodGroup, Saved, Settings, Success
from gangsched.model.times import LONGEST

VERSIONS = {
    Dialect.OURS: "v1alpha1",
    Dialect.COSCHEDULING: "v1alpha1",
    Dialect.OLD_COSCHEDULING: "v1alpha1",
    Dialect.VOLCANO: "v1beta1",
}


def group_path(group: PodGroup) -> str:
    return f"/apis/{group.dialect}/{VERSIONS[group.dialect]}/namespaces/{group.namespace}/podgroups/{group.name}"


class _Role(Wire):
    name: str
    min_member: int


class _Topology(Wire):
    required: str | None = None
    preferred: tuple[str, ...] | None = None


class _Spec(Wire):
    """The dialects agree on the names of the fields that they share."""

    min_member: int | None = None
    min_resources: Quantities | None = None
    schedule_timeout_seconds: int | None = None
    priority_class_name: str | None = None
    queue: str | None = None
    expected_runtime_seconds: int | None = None
    roles: tuple[_Role, ...] = ()
    topology: _Topology | None = None
    min_task_member: dict[str, int] | None = None
    network_topology: dict[str, Any] | None = None
    sub_group_policy: list[Any] | None = None


class _Success(Wire):
    run: str = ""
    controller: str = ""
    role: str = ""
    count: int = 0


class _Status(Wire):
    queued_since: datetime | None = None
    successes: tuple[_Success, ...] = ()
    queue: str | None = None
    scheduled: int = 0
    conditions: tuple[ConditionManifest, ...] = ()


def read_group(dialect: Dialect, body: Mapping[str, Any]) -> PodGroup:
    meta = msgspec.convert(body["metadata"], Meta)
    group = PodGroup(
        meta.namespace,
        meta.name,
        meta.uid,
        dialect,
        settings=read_settings(meta.annotations),
        annotated=any(key.startswith(PREFIX) for key in meta.annotations),
        version=int(meta.resource_version or 0),
        generation=meta.generation,
        saved=_saved(body.get("status") or {}) if dialect is Dialect.OURS else Saved(),
    )
    try:
        group = _with_spec(group, msgspec.convert(body.get("spec") or {}, _Spec))
    except (ValueError, msgspec.ValidationError) as error:
        return replace(group, settings=replace(group.settings, invalid=f"spec: {error}"))
    return replace(group, settings=read_group_words(meta, group.settings))


def _with_spec(group: PodGroup, spec: _Spec) -> PodGroup:
    roles = {role.name: role.min_member for role in spec.roles} | (spec.min_task_member or {})
    for field, value, most in (
        ("minMember", spec.min_member, MAX_MEMBERS),
        ("the roles' total", sum(roles.values()), MAX_MEMBERS),
        ("scheduleTimeoutSeconds", spec.schedule_timeout_seconds, 2**31),
        ("expectedRuntimeSeconds", spec.expected_runtime_seconds, LONGEST),
    ):
        if value is not None and not 0 <= value <= most:
            raise ValueError(f"{field} is {value}, but must be from 0 to {most}")
    try:
        min_resources = read_amounts(spec.min_resources or {})
    except ValueError as error:
        raise ValueError(f"minResources: {error}") from None

    volcano = group.dialect is Dialect.VOLCANO
    topology = spec.topology or _Topology()
    written = Settings(
        min_member=spec.min_member or None,
        timeout=spec.schedule_timeout_seconds or None,
        queue=None if volcano else spec.queue or None,
        runtime=spec.expected_runtime_seconds or None,
        required=topology.required or None,
        preferred=topology.preferred,
    )
    settings = replace(group.settings, **{name: value for name, value in asdict(written).items() if value is not None})
    return replace(
        group,
        settings=settings,
        roles=tuple(sorted((name, count) for name, count in roles.items() if count > 0)),
        # Volcano's controllers add quota-style twins, such as requests.cpu and count/pods, that no node offers.
        min_resources=tuple(pair for pair in min_resources if not _QUOTA_NAME.fullmatch(pair[0])),
        priority_class=spec.priority_class_name or None,
        queue_hint=spec.queue if volcano and spec.queue not in ("", "default") else None,
        unsupported=_unsupported(spec, settings),
    )


_QUOTA_NAME = re.compile(r"(requests\.|limits\.|count/).*|pods")


def _unsupported(spec: _Spec, settings: Settings) -> str | None:
    if spec.sub_group_policy:
        return "spec.subGroupPolicy"
    if spec.network_topology and spec.network_topology.get("mode", "hard") == "hard" and not settings.required:
        return f"a hard spec.networkTopology (name the node label in the annotation {PREFIX}topology-required)"
    return None


def _saved(written: Mapping[str, Any]) -> Saved:
    try:
        status = msgspec.convert(written, _Status)
    except msgspec.ValidationError:
        return Saved()  # Our next report overwrites it.
    holding = {each.type: each for each in status.conditions if each.status == "True"}
    return Saved(
        queued_since=instant(status.queued_since),
        successes=tuple((Success(each.run, each.controller, each.role), each.count) for each in status.successes),
        # Until a pod is bound, status.queue only repeats the spec, whose queue may be closed to the namespace.
        queue=status.queue if status.scheduled else None,
        reserved_for=holding["Reserved"].reason if "Reserved" in holding else None,
        preempted=holding["Preempted"].message if "Preempted" in holding else None,
        whole="Scheduled" in holding,
        degraded="Degraded" in holding,
    )
