"""A gang scheduler for Kubernetes. The package offers no Python API: every module is private."""
