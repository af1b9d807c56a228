"""Answers questions about a cluster by running the engine on what was observed. It writes nothing."""
