"""Chooses victims, and proves that evicting them lets the gang start. Start reading at `preemption.py`."""
