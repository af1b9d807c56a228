"""The harness for tests against a real API server, with `gangsched run` as a process."""

import pytest

pytest.register_assert_rewrite("tests.cluster.cluster", "tests.cluster.scheduler", "tests.cluster.waiting")
