"""Reads users' files: their bytes, their syntax, and what applying the manifests in them would create."""
