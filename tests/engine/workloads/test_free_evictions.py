"""Taking a workload's room costs it nothing but the work that it was doing."""

import random

import pytest
from msgspec.structs import replace

from gangsched.model.commands import EvictionReason, EvictPods, SuspendWorkload
from gangsched.model.events import EvictionsRecovered, SuspensionRefused
from gangsched.model.groups import GangKey
from tests.engine.builders import group, pod, queue
from tests.engine.workloads.operators import Operated, jobs, template
from tests.engine.workloads.test_gangs_by_spec import FIVE_PODS


class Recording(Operated):
    def __init__(self, *facts, **policy):
        self.orders = []
        super().__init__(*facts, **policy)

    def carry_out(self, command):
        if isinstance(command, EvictPods | SuspendWorkload):
            self.orders.append(type(command))
        super().carry_out(command)


def test_case_49_a_job_set_is_reclaimed_ten_times_and_runs_again():
    world = Recording(8, queue("research"), queue("prod", guaranteed={"gpu": 32}), group("g", 8, queue="research"))
    world.job_set("a", jobs("w", 4, replicas=2, group="g", grace=5)).run()
    for _ in range(10):
        world.put(*(pod(f"owed-{n}", "owed", gpu=8, cpu=0, min_member=2, queue="prod") for n in range(2))).run(6)
        assert (world.bound("owed"), world.bound("a"), len(world.pods("a"))) == (2, 0, 8)
        assert world.drop("owed").run(1).bound("a") == 8
    assert world.orders == [SuspendWorkload] * 10


def test_case_50_the_job_set_is_suspended_until_its_pods_are_gone():
    world = Operated(2).job_set("a", jobs("w", 2, grace=20)).run().urgent("u", 1).run(19)
    assert (world.workload("a").suspended, world.reason("JobSet/a")) == (True, "Suspended")
    assert (world.run(2).workload("a").suspended, world.workload("a").marked, world.bound("u")) == (False, False, 1)


class Refusing(Recording):
    def suspend(self, command):
        self.engine.handle(SuspensionRefused(command.id, "forbidden"))


class Undoing(Recording):
    def suspend(self, command):
        self.change(command.workload, suspended=True, marked=True).change(command.workload, suspended=False)


class Deaf(Recording):
    def stop_workload(self, workload):
        """Its operator is down."""


@pytest.mark.parametrize("cluster", [Refusing, Undoing, Deaf])
def test_pods_are_evicted_where_a_suspension_does_not_take_them(cluster):
    world = cluster(2).job_set("a", jobs("w", 2)).run().urgent("u", 2).run(31)
    assert (world.bound("u"), world.orders) == (2, [SuspendWorkload, EvictPods])
    assert "SuspensionFailed" in [event.reason for _, event in world.events]
    assert (world.finish("u").run(1).bound("a"), world.workload("a").marked) == (2, False)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_workload_with_a_deadline_stays_suspended_until_its_room_is_reserved(restarts):
    world = Operated(2).job_set("a", jobs("w", 2, deadline=100)).run(5).urgent("u", 2).run(1).small().run(600)
    if restarts:
        world.restart()
    assert (world.run(1).workload("a").suspended, world.pods("a")) == (True, [])
    assert world.reason("JobSet/a") == "InsufficientCapacity"
    assert (world.finish("u").run(1).bound("a"), world.bound("small")) == (2, 0)


def test_a_pod_that_failed_earlier_does_not_make_a_suspended_workload_read_as_failed():
    world = Operated(2).job_set("a", jobs("w", 2, deadline=100)).run(5)
    world.put(replace(world.pods("a")[0], uid="old", name="old", phase="Failed")).urgent("u", 2).run(600)
    assert (world.report("JobSet/a").phase, world.reason("JobSet/a")) == ("Pending", "InsufficientCapacity")


def test_among_equals_the_victim_is_the_one_that_it_costs_nothing():
    for order in (1, -1):
        world = Operated(2)
        for arrive in [lambda w: w.job_set("a", jobs("w", 1)), lambda w: w.put(pod("bare", gpu=8, cpu=0))][::order]:
            arrive(world).run()
        assert (world.urgent("u", 1).run(1).bound("a"), world.bound("bare")) == (0, 1)


def test_evictions_that_a_crash_cut_short_are_completed():
    world = Operated(3).submit("g", 3, gpu=8).run()
    uids = tuple(each.uid for each in world.pods("g"))
    world.remove("g-0").restart()
    world.engine.handle(EvictionsRecovered(uids, "preempted by a gang that is gone", EvictionReason.PRIORITY))
    assert sorted(world.run(1).evicted) == ["g-1", "g-2"]


def test_a_gang_that_stays_below_its_minimum_gives_way_to_an_equal():
    whole = template(annotations={"gangsched.io/min-member": "all"}, restartPolicy="Never")
    world = Operated(2, reserve_after=300).launch("Job", "a", parallelism=2, completions=2, template=whole).run()
    lost = world.pods("a")[0]
    world.remove(world.node(lost.node), lost).small()
    assert (world.run(300).bound("small"), world.run(200).bound("small"), world.bound("a")) == (0, 1, 0)
    assert GangKey("default", "Job/a", "uid-a") not in world.state.stalled


@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_preempted_with_crashes_between_any_two_steps_runs_whole_and_unharmed(seed):
    rng = random.Random(seed)
    world = Operated(rng.randint(5, 11), reserve_after=rng.choice([5, 300]))
    staged = {"replicatedJobs": [jobs("d", 1, grace=3), jobs("w", 4, after=["d"], deadline=rng.choice([None, 9000]))]}
    names = ["a", "b", "c"]
    for name in names:
        kind, spec = rng.choice([*FIVE_PODS.items(), ("JobSet", staged), ("JobSet", staged)])
        world.launch(kind, name, priority=rng.randint(0, 1), **spec).run(rng.choice([0, 1, 20]))
    for number in range(4):
        world.urgent(f"u{number}", rng.randint(1, 5))
        for _ in range(rng.randint(0, 3)):
            for _ in range(rng.randint(1, 25)):
                world.step()
            world.restart()
        assert world.run(100).bound(f"u{number}")
        assert {world.bound(name) for name in names} <= {0, 5}
        world.finish(f"u{number}").run(rng.choice([0, 10]))
    while names:
        running = [name for name in names if world.run(100).bound(name)]
        assert running and all(world.bound(name) == 5 for name in running)
        names.remove(running[0])
        world.delete(running[0])
    assert not world.failed
