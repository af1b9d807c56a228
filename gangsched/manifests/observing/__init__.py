"""A cluster as the commands that only read see it, whether through its API, a dump or a snapshot."""
