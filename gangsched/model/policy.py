"""The choices that an administrator makes."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from gangsched.model.flavors import FLAVOR_LABEL


class Policy(Struct, frozen=True):
    scheduler_names: tuple[str, ...] = ("gangsched",)
    placement: Literal["pack", "spread"] = "pack"
    reserve_after: float = 300
    """How many seconds a gang waits before it counts as starving and may reserve nodes."""
    usage_half_life: float = 7 * 86400
    """After how many seconds past use counts half. With 0, only present use counts."""
    flavor_label: str = FLAVOR_LABEL
    preemption: Literal["enabled", "dry-run", "disabled"] = "enabled"
    provisioning_class: str | None = None
    """The class of the ProvisioningRequests with which gangs ask for nodes. None if they do not."""


class PolicyFlags(Policy, frozen=True):
    """The flags of a command that asks about a scheduler. Those that were not given yield to its own settings."""

    given: frozenset[str] = frozenset()


def given_in(flags: Policy) -> dict[str, Any]:
    """By field. A value that differs from the default has been given in any case."""
    named, defaults = flags.given if isinstance(flags, PolicyFlags) else (), asdict(Policy())
    values = {field: getattr(flags, field) for field in defaults}
    return {field: value for field, value in values.items() if field in named or value != defaults[field]}
