"""A live, read-only page about a cluster, served on loopback."""
