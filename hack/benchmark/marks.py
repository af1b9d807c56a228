"""What the floor reads in place of deciding. It imports nothing, so that the floor starts at once."""

POOL = "example.com/pool"
"""A node's label, which a pod's nodeSelector may name."""
SLOTS = "example.com/slots"
"""A node's annotation: how many pods of its pool it holds, however large they are."""
