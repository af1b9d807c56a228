"""The benchmark behind hack/bench. See docs/how-it-works/benchmark.md."""
