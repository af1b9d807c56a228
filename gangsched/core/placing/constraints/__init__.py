"""Constraints that depend on other pods. Each keeps its own counts, for one search at a time."""

from gangsched.core.placing.constraints.affinity import Affinity
from gangsched.core.placing.constraints.anti_affinity import AntiAffinity
from gangsched.core.placing.constraints.attach_limits import AttachLimits
from gangsched.core.placing.constraints.exclusive_volumes import InlineDisks, SoleClaims
from gangsched.core.placing.constraints.liking import Liking
from gangsched.core.placing.constraints.ports import HostPorts
from gangsched.core.placing.constraints.rule import Rule
from gangsched.core.placing.constraints.spread import TopologySpread
from gangsched.core.placing.constraints.volumes import Volumes

RULES: tuple[type[Rule], ...] = (HostPorts, AntiAffinity, Affinity, TopologySpread, Liking)
VOLUME_RULES: tuple[type[Rule], ...] = (Volumes, AttachLimits, SoleClaims, InlineDisks)
"""Only a demand with volumes is asked about these."""
