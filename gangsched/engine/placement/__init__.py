"""Finds nodes for a demand in a given room."""
