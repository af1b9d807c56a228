"""Asks Cluster Autoscaler for all of a gang's nodes at once, and keeps them for that gang."""
