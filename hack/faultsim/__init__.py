"""Deterministic simulation: the real engine, inside a model of its shell and of Kubernetes, under seeded faults."""
