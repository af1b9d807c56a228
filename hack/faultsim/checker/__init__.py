"""Judges a history. It imports nothing from the scheduler or from the simulation."""
