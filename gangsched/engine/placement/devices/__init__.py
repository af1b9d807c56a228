"""Chooses devices: what each node offers, the search on one node, and the plan for a whole gang."""
