"""Kubernetes JSON to the model and back. Raw dicts stop here."""
