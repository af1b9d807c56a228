"""Constraints that depend on other pods. Each keeps its own counts, for one search at a time."""

from gangsched.engine.placement.constraints.affinity import Affinity
from gangsched.engine.placement.constraints.anti_affinity import AntiAffinity
from gangsched.engine.placement.constraints.attach_limits import AttachLimits
from gangsched.engine.placement.constraints.constraint import Constraint
from gangsched.engine.placement.constraints.devices import DeviceClaims
from gangsched.engine.placement.constraints.exclusive_volumes import ExclusiveClaims, InlineDisks
from gangsched.engine.placement.constraints.flavor_limits import FlavorLimits
from gangsched.engine.placement.constraints.installed_drivers import InstalledDrivers
from gangsched.engine.placement.constraints.pod_scoring import PodScoring
from gangsched.engine.placement.constraints.ports import HostPorts
from gangsched.engine.placement.constraints.spread import TopologySpread
from gangsched.engine.placement.constraints.volumes import Volumes

CONSTRAINTS: tuple[type[Constraint], ...] = (
    HostPorts,
    AntiAffinity,
    Affinity,
    TopologySpread,
    PodScoring,
    DeviceClaims,
    FlavorLimits,
)
VOLUME_CONSTRAINTS: tuple[type[Constraint], ...] = (
    Volumes,
    InstalledDrivers,
    AttachLimits,
    ExclusiveClaims,
    InlineDisks,
)
"""These are checked only for a demand whose pods mount volumes."""
