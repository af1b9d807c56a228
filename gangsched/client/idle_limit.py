"""How long a connection may be silent. A load balancer drops an idle one, often without telling either end."""

LONGEST_SILENCE = 15
"""In seconds, and safely under 20. No watch is asked to last longer, and no connection rests for longer."""
