"""The flags that change how each request is sent, whatever the kubeconfig says."""

from typing import NamedTuple


class Overrides(NamedTuple):
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    request_timeout: float | None = None
    """In seconds. It does not apply to watches."""


NO_OVERRIDES = Overrides()
