"""What test_differential.py needs: seeded manifests, and each scheduler's feasible nodes for them."""
