"""The running scheduler. It turns watches into the engine's events, and the engine's commands into writes."""
