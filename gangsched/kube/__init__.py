"""The shell that runs the engine against a cluster."""
