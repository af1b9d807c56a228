"""Carries out evictions, whatever their reason. Victims are chosen in `preemption/`."""
