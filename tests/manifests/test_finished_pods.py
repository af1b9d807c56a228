"""When a pod has finished, by its containers' states."""

import msgspec
import pytest

from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest


def ended(second):
    return {"terminated": {"finishedAt": second and f"1970-01-01T00:00:{second}Z"}}


@pytest.mark.parametrize(
    ("phase", "states", "expected"),
    [
        ("Succeeded", [ended(30), ended(20)], 30),
        ("Failed", [{"waiting": {}}], 10),
        ("Failed", [{"running": {"startedAt": "1970-01-01T00:00:11Z"}}], None),
        ("Failed", [ended(None), ended(20)], None),
        ("Running", [ended(20)], None),
    ],
)
def test_it_is_when_the_last_container_ended_if_that_is_known(phase, states, expected):
    status = {
        "initContainerStatuses": [{"state": ended(10)}],
        "containerStatuses": [{"state": each} for each in states],
    }
    manifest = msgspec.convert({"metadata": {"name": "p"}, "status": {"phase": phase, **status}}, PodManifest)
    assert read_pod(manifest).finished_at == expected
