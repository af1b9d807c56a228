"""Writes what users read: the status of PodGroups, GangQueues and GangBookings, events, and the conditions of pods."""
