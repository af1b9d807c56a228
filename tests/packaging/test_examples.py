"""The examples that need no operator start on the sandbox's nodes, as they are."""

from pathlib import Path

import pytest

from gangsched.sandbox.nodes import fleet
from tests.cluster.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(("example", "size"), [("gang.yaml", 3), ("indexed-job.yaml", 4)])
async def test_an_example_starts_in_one_attempt(cluster, scheduler, example, size):
    await cluster.create(fleet(4, cpu="32", memory="256Gi", gpus=8))

    await cluster.kubectl("apply", f"--filename={EXAMPLES / example}")

    async def running():
        pods = await cluster.api.items(await cluster.path("Pod"))
        assert [pod["status"]["phase"] for pod in pods] == ["Running"] * size
        return pods

    stamps = [pod["metadata"]["annotations"]["internal.gangsched.io/attempt"] for pod in await eventually(running)]
    assert len({stamp.partition("/")[0] for stamp in stamps}) == 1
