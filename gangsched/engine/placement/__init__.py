"""Finds nodes for a demand, given the room that is free on each. Start reading at `placer.py`."""
