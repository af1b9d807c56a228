"""What each kind of workload says about itself."""

from collections.abc import Callable
from dataclasses import dataclass

from gangsched.manifests.meta import Meta, Owner
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.resources import Resource
from gangsched.model.pods import Controller, Membership

Member = tuple[Membership, str]
"""A pod's membership, and the role of its template."""


@dataclass(frozen=True)
class WorkloadKind:
    name: str
    """As in `Workload.kind`. It is the Kubernetes kind, unless another API group has the better claim to that."""
    resource: Resource
    suspend: tuple[str, ...] | None = None
    """The path of the field that suspends it, from the top of the object."""
    is_built_in: bool = False
    is_parent: bool = False
    """Whether the workloads that it controls are parts of its one run."""
    label: str | None = None
    """All its pods have this label. `read_member` sees no others, so that it costs them nothing."""
    read_member: Callable[[PodManifest, Controller | None], Member | None] | None = None
    """What a pod's own labels and controller show. None if the pod is not this kind's after all."""
    pod_owner: str | None = None
    """The Kubernetes kind in its pods' owner reference, where that is not its own."""
    read_controller: Callable[[Owner, Meta], Controller] | None = None
    """Reads that reference, for a kind that knows more than it says."""
    annotations: tuple[str, ...] = ()
    """The annotations that are read, on it, its templates or its pods. A snapshot keeps them."""
