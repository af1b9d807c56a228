"""Writes what users read: the status of PodGroups and GangQueues, events, and the conditions of pods."""
