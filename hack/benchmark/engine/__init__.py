"""Times the engine alone, with no API server."""
