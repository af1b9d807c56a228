"""ProvisioningRequests, with which a gang asks Cluster Autoscaler for all its nodes at once."""

from collections.abc import Mapping

from msgspec import Struct

from gangsched.model.shapes import Shape

NAME_PREFIX = "gangsched-"
"""The names of our requests begin so. A pod that names another request is left as it is."""
REQUEST_LABEL = "gangsched.io/provisioning-request"
"""It has the request's name, on the request, on its PodTemplates and on the pods that they describe."""
MOST_POD_SETS = 32
"""The API's limit for one request."""


class RequestedPods(Struct, frozen=True):
    """One pod set of a request, with what its PodTemplate says."""

    shape: Shape
    count: int
    labels: Mapping[str, str] = {}


class ProvisioningRequest(Struct, frozen=True):
    """A request as it is observed. Tenants can forge all of it but its UID and the time of its creation."""

    uid: str
    namespace: str
    name: str
    scheduler: str = ""
    """The first name of the gangsched that made it. It is empty for other programs' requests."""
    purpose: str = ""
    """A digest of the gang and of what it asked for, by which a successor knows it."""
    pod_sets: int = 1
    created: float = 0
    gang: str = ""
    """The name of its gang."""
    accepted: bool = False
    retrying: str | None = None
    """What the autoscaler says while it has not yet found the nodes."""
    provisioned_at: float | None = None
    ended: str | None = None
    """Says that it has failed, expired or been revoked, in words that follow its name."""


class RequestTemplate(Struct, frozen=True):
    """A PodTemplate, as far as it is part of a request."""

    uid: str
    namespace: str
    name: str
    scheduler: str = ""
    request: str = ""


class ProvisioningServed(Struct, frozen=True):
    """Says that the cluster has ProvisioningRequests, and that those which exist have been seen."""

    name: str = "ProvisioningRequest"


RequestPart = ProvisioningRequest | RequestTemplate
ProvisioningFact = RequestPart | ProvisioningServed
