"""Carries a committed decision through: binds, evictions, volumes and held room."""
