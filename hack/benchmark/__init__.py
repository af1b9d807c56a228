"""The benchmark behind hack/bench. See docs/benchmark.md."""
