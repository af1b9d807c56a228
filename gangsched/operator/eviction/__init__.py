"""Takes pods off their nodes at no cost to their workloads, in a way that a successor can finish."""
