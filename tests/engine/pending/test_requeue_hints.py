"""Changes that must wake a gang which is in no priority level. The world fails if one sleeps through its chance."""

from tests.engine.builders import pod
from tests.engine.workloads.operators import Operated, jobs


def test_a_staged_gang_evicts_as_soon_as_another_schedulers_pod_begins_to_leave():
    world = Operated(2, pod("rival", gpu=8, scheduler="other", node="n0", phase="Running")).submit("low", 1, gpu=8)
    world.run().job_set("big", jobs("leader", 1), jobs("workers", 1, after=["leader"]), priority=1000).run(5)
    assert world.evicted == []
    assert world.change("rival", deleted=world.now + 30).run().evicted == ["low-0"]
