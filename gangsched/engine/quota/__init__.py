"""Queues: where a gang is charged, its limits and guarantees, and whose turn it is."""
