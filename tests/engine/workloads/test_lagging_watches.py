"""A workload and its pods come through different watches, so either may be seen ahead of the other."""

from gangsched.model.nodes import CORDON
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
