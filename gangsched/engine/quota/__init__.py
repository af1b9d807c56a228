"""Quota: the queue that a gang is charged to, that queue's limits and guarantees, and fair sharing among queues."""
