"""Constraints that depend on other pods. Each keeps its own counts, for one search at a time."""

from gangsched.core.constraints.affinity import Affinity
from gangsched.core.constraints.anti_affinity import AntiAffinity
from gangsched.core.constraints.liking import Liking
from gangsched.core.constraints.ports import HostPorts
from gangsched.core.constraints.rule import Rule
from gangsched.core.constraints.spread import TopologySpread

RULES: tuple[type[Rule], ...] = (HostPorts, AntiAffinity, Affinity, TopologySpread, Liking)
