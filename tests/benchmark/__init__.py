"""The benchmark's own logic. Its figures come from hack/bench, never from a test."""
