"""Judges a run from its history alone. It imports nothing of gangsched's, so it cannot share a mistake with it."""
