"""A workload and its pods come through different watches, so either may be seen ahead of the other."""

from gangsched.model.nodes import CORDON
from gangsched.model.workloads import WatchedKind
from tests.engine.builders import controller, job, node, pod
from tests.engine.workloads.operators import Operated, jobs
from tests.engine.world import World


def test_a_success_that_the_job_has_counted_is_no_member_besides():
    made = job("j", 3)
    world = World(node("n", 3), made).submit("j", 3, controller=controller(made)).run()
    world.put(node("n", 3, taints=[CORDON])).remove("j-2").put(pod("j-3", "j", controller=controller(made)))
    assert world.change(made, succeeded=1).run().condition("j", "Degraded").holds


def test_the_pods_of_a_deleted_workload_evict_nobody_while_they_await_their_collection():
    world = Operated(1).submit("low", 1, gpu=8).run().job_set("big", jobs("workers", 2), priority=1000).run(40)
    assert world.reason("JobSet/big") == "ExceedsCluster"
    world.remove(world._made.pop("big")).run(1)
    assert world.evicted == []


def test_a_jobs_age_outlives_pods_that_are_seen_to_go_before_its_suspension():
    made = job("j", 2)
    world = World(node("n", 1), made).submit("j", 2, controller=controller(made)).run(5)
    since = world.report("j").queued_since
    world.remove("j-0", "j-1").run(1).change(made, suspended=True).run(3600).put(made).run(1)
    world.put(*(pod(f"j-{index}", "j", controller=controller(made)) for index in (2, 3))).run()
    assert world.report("j").queued_since == since


def test_a_cron_jobs_run_does_not_join_the_last_one_before_its_job_is_seen():
    first, second = (job(name, 2, is_periodic=True) for name in ("monday", "tuesday"))
    world = World(node("n", 3), WatchedKind("Job"))
    world.manual = True
    for made in (first, second):
        world.put(*(pod(f"{made.name}-{n}", "nightly", min_member=2, controller=controller(made)) for n in range(2)))
        world.run(0.1).put(made).run(0.1)
    assert [[each.pod.name for each in command.bindings] for command in world.pending] == [["monday-0", "monday-1"]]
    assert {key.part for key in world.state.gangs} == {first.uid, second.uid}
