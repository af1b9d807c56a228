"""Constraints that depend on other pods. Each keeps its own counts, for one search at a time."""

from gangsched.core.constraints.affinity import Affinity
from gangsched.core.constraints.anti_affinity import AntiAffinity
from gangsched.core.constraints.attach_limits import AttachLimits
from gangsched.core.constraints.exclusive_volumes import InlineDisks, SoleClaims
from gangsched.core.constraints.liking import Liking
from gangsched.core.constraints.ports import HostPorts
from gangsched.core.constraints.rule import Rule
from gangsched.core.constraints.spread import TopologySpread
from gangsched.core.constraints.volumes import Volumes

RULES: tuple[type[Rule], ...] = (HostPorts, AntiAffinity, Affinity, TopologySpread, Liking)
VOLUME_RULES: tuple[type[Rule], ...] = (Volumes, AttachLimits, SoleClaims, InlineDisks)
"""Only a demand with volumes is asked about these."""
