"""Reads and writes resource.k8s.io. What a later Kubernetes adds to a request or a device is never ignored."""
