"""Allocates, reserves and releases ResourceClaims."""
