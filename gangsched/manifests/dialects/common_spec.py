"""The PodGroup spec that began with coscheduling. Those who followed it agree on the names of its fields."""

import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import asdict, replace

from gangsched.manifests.meta import Quantities, Wire, read_amounts
from gangsched.model.groups import MAX_MEMBERS, PodGroup, Settings
from gangsched.model.times import LONGEST

_QUOTA_NAME = re.compile(r"(requests\.|limits\.|count/).*|pods")


class _Role(Wire):
    name: str
    min_member: int


class _Topology(Wire):
    required: str | None = None
    preferred: tuple[str, ...] | None = None


class CommonSpec(Wire):
    min_member: int | None = None
    min_resources: Quantities | None = None
    schedule_timeout_seconds: int | None = None
    priority_class_name: str | None = None
    queue: str | None = None
    expected_runtime_seconds: int | None = None
    roles: tuple[_Role, ...] = ()
    topology: _Topology | None = None
    hold: bool = False
    interruptible: bool | None = None


def read_common_spec(group: PodGroup, spec: object) -> PodGroup:
    return with_spec(group, msgspec.convert(spec, CommonSpec))


def with_spec(group: PodGroup, spec: CommonSpec, more_roles: Mapping[str, int] = {}) -> PodGroup:
    roles = {role.name: role.min_member for role in spec.roles} | dict(more_roles)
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

    topology = spec.topology or _Topology()
    written = Settings(
        min_member=spec.min_member or None,
        timeout=spec.schedule_timeout_seconds or None,
        queue=spec.queue or None,
        runtime=spec.expected_runtime_seconds or None,
        required=topology.required or None,
        preferred=topology.preferred,
        hold=spec.hold or None,
        interruptible=spec.interruptible,
    )
    settings = replace(group.settings, **{name: value for name, value in asdict(written).items() if value is not None})
    return replace(
        group,
        settings=settings,
        roles=tuple(sorted((name, count) for name, count in roles.items() if count > 0)),
        # Volcano's controllers add quota-style twins, such as requests.cpu and count/pods, that no node offers.
        min_resources=tuple(pair for pair in min_resources if not _QUOTA_NAME.fullmatch(pair[0])),
        priority_class=spec.priority_class_name or None,
    )
