"""Chooses victims, and proves that their leaving starts the gang."""
