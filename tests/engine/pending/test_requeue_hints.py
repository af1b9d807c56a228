"""Changes that must wake a gang which is in no priority level. The world fails if one sleeps through its chance."""

from gangsched.model.workloads import Workload
from tests.engine.builders import amounts, node, pod, queue
from tests.engine.workloads.operators import Operated, jobs
from tests.engine.world import World


def test_a_staged_gang_evicts_as_soon_as_another_schedulers_pod_begins_to_leave():
    world = Operated(2, pod("rival", gpu=8, scheduler="other", node="n0", phase="Running")).submit("low", 1, gpu=8)
    world.run().job_set("big", jobs("leader", 1), jobs("workers", 1, after=["leader"]), priority=1000).run(5)
    assert world.evicted == []
    assert world.change("rival", deleted=world.now + 30).run().evicted == ["low-0"]


def test_a_preemptor_starts_at_once_in_room_that_a_slower_one_does_not_need_yet():
    world = World(node("n", 6)).submit("low", 4, grace=30).run()
    assert len(world.submit("slow", 4, priority=10, group={"timeout": 600}).run().evicted) == 4
    assert world.submit("quick", 2, priority=10).run().bound("quick") == 2


def test_a_preemptor_waits_for_an_overdue_victim_as_long_as_its_status_says():
    world = World(node("n", 2)).submit("quick", 1, grace=1).submit("slow", 1, grace=100).run()
    world.manual = True
    world.submit("high", 2, priority=10, group={"timeout": 10}).run()
    deadline = world.reservation("high").deadline
    world.put(node("useless", 0)).run(50).put(node("another", 0)).run(50)
    assert (world.reason("high"), world.reservation("high").deadline) == ("Preempting", deadline)


def test_a_gang_in_stages_at_its_limit_counts_on_quota_that_begins_to_leave():
    world = World(node("n", 8), queue("lab", limit={"cpu": 2}), pod("peer", queue="lab", priority=10))
    world.put(pod("low", queue="lab")).run()
    world.submit("driver", 1, group={"min_resources": amounts(2)}, queue="lab", priority=10).run(5)
    assert (world.reason("driver"), world.evicted) == ("QuotaExceeded", [])
    assert world.change("peer", deleted=world.now + 30).run().evicted == ["low"]


def test_a_gang_counts_on_a_lost_members_room_once_that_is_no_longer_kept():
    world = World(node("n", 3), queue("lab"), pod("low", queue="lab")).submit_job("gone", 2, grace=600).run()
    for name in ("gone-0", "gone-1"):
        world.change(name, deleted=world.now + 600)
    world.run().put(pod("big", cpu=3, queue="lab", priority=10)).run(5)
    assert (world.reservation("gone").purpose, world.evicted) == ("LostMember", [])
    assert world.remove(*world.all(Workload)).run().evicted == ["low"]
