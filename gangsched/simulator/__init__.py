"""Replays a workload through the engine on a virtual clock, and reports waits and utilization."""
