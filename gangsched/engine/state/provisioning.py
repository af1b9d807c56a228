"""What the engine knows about requests for new nodes. Only `provisioning/` writes it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.causes import Wait
from gangsched.model.groups import GangKey
from gangsched.model.provisioning import ProvisioningRequest, RequestPart

RequestKey = tuple[str, str]
"""A request's namespace and name."""


class OpenRequest(NamedTuple):
    """A request that its gang still counts on."""

    name: str
    purpose: str
    sent_at: float
    seen: ProvisioningRequest | None = None
    provisioned_at: float | None = None
    """It is set once, so that rewriting the request's status extends nothing."""
    incomplete_at: float | None = None
    """Since when the gang has lacked a member."""


class Provisioning(NamedTuple):
    """One gang's dealings with the autoscaler since it last started."""

    request: OpenRequest | None = None
    wait: Wait | None = None
    """What status shows in place of a wait for room."""
    failures: int = 0
    pause: Wait | None = None
    """Why it does not ask again before this wait's `retry_at`."""
    is_reported: bool = False
    """Whether this is a dry run, which only repeats what the running scheduler has said."""


@dataclass(slots=True)
class Requests:
    is_served: bool = False
    is_recovered: bool = False
    parts: dict[RequestKey, dict[str, RequestPart]] = field(default_factory=dict)
    """The objects of our requests that exist, by UID. Those of a request that is not open are being deleted."""
    open: dict[RequestKey, GangKey] = field(default_factory=dict)
    per_namespace: Counter[str] = field(default_factory=Counter)
    quota: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What the gangs of the open requests will use, by queue and resource."""
    quota_of: dict[GangKey, Counter[tuple[str, str]]] = field(default_factory=dict)
    held_back: dict[GangKey, None] = field(default_factory=dict)
    """The gangs that may ask once there is quota, or once their namespace has fewer requests."""

    to_review: dict[GangKey, None] = field(default_factory=dict)
    in_order: list[GangKey] = field(default_factory=list)
    """Some of `to_review`, with the next one last."""
    is_outdated: bool = False
    """Whether quota or turns have changed since all gangs were last reviewed."""
    not_before: float = 0

    to_hold: list[GangKey] = field(default_factory=list)
    """The gangs whose new nodes must be looked for before anything is decided, with the next one last."""
    held_among: Mask | None = None
    """The very array of present nodes for which that was last done. None if it must be done again."""
