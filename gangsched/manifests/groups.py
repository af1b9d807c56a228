"""Reads a PodGroup of any dialect, and patches its status. One that cannot be read becomes a value that says why."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from gangsched.manifests.annotations import PREFIX, USER
from gangsched.manifests.dialects import GROUP_APIS, read_group_words
from gangsched.manifests.dialects.ours import read_settings
from gangsched.manifests.meta import Meta
from gangsched.manifests.status import Json
from gangsched.model.groups import PodGroup
from gangsched.model.reports import Report


def group_path(group: PodGroup) -> str:
    return f"/apis/{group.api_version}/namespaces/{group.namespace}/podgroups/{group.name}"


def read_group(api_version: str, body: Mapping[str, Any]) -> PodGroup:
    api, meta = GROUP_APIS[api_version], msgspec.convert(body["metadata"], Meta)
    group = PodGroup(
        meta.namespace,
        meta.name,
        meta.uid,
        api.dialect,
        settings=read_settings(meta.annotations),
        annotated=not api.dialect.is_built_in
        and any(key.startswith(PREFIX) and key != USER for key in meta.annotations),
        version=int(meta.resource_version or 0),
        generation=meta.generation,
        saved=api.read_saved(body.get("status") or {}),
        api_version=api_version,
    )
    try:
        group = api.read_spec(group, body.get("spec") or {})
    except (ValueError, msgspec.ValidationError) as error:
        return replace(group, settings=replace(group.settings, invalid=f"spec: {error}"))
    return replace(group, settings=read_group_words(meta, group.settings))


def status_patch(report: Report, group: PodGroup, current: Mapping[str, Any], now: float) -> Json:
    """The fields that differ from the `current` status, as a merge patch. None clears a field."""
    wanted = GROUP_APIS[group.api_version].status(report, group, current, now)
    return {field: value for field, value in wanted.items() if current.get(field) != value}
