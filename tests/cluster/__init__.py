"""Black-box tests: `gangsched run` as a process, against a real API server."""

import pytest

pytest.register_assert_rewrite("tests.cluster.cluster", "tests.cluster.scheduler", "tests.cluster.waiting")
