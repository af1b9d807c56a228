"""The quick form of hack/takeover, which needs no git history."""

from tests.takeover.recording import restore
from tests.takeover.scene import take_over


async def test_what_the_release_left_is_taken_over_with_nothing_lost(cluster, stopped_scheduler):
    await restore(cluster)
    await take_over(cluster, stopped_scheduler)
