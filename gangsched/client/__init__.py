"""Reaches the API server: credentials, connections, list-and-watch, and the read-only observer."""
