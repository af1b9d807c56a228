"""Makes the real API server's fixtures available in every folder. As one plugin, they start one server per worker."""

pytest_plugins = ["tests.cluster.fixtures"]
