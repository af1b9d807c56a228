"""What one gang may cost the others. Work is counted and not timed, so the machine's load decides nothing."""

import pytest

from gangsched.engine.placement.placer import BUDGET
from gangsched.engine.state.work import PER_SECOND
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import PodTerm
from hack.benchmark.engine.memory import footprint
from tests.engine.builders import controller, group, in_replica, job, node, on_nodes, pod, queue
from tests.engine.workloads.operators import Operated, jobs
from tests.engine.world import START, World


class Timed(World):
    """Its clock moves by the work that the engine does, for decisions and for status."""

    longest = 0

    def step(self):
        return self._timed(super().step)

    def write_status(self):
        return self._timed(super().write_status)

    def _timed(self, call):
        before = self.state.work.done
        result = call()
        self.longest = max(self.longest, work := self.state.work.done - before)
        self.advance(self.now + work / PER_SECOND)
        return result

    def run(self, seconds=0.01):
        end = self.now + seconds
        while self.now < end:
            self.settle(until=lambda: self.now >= end)
            self.advance(max(self.now, min(end, self.next_deadline() or end)))
        return self


def racks(count, first=0):
    return [node(f"n{rack}-{n}", 64, labels={"rack": str(rack)}) for rack in range(first, count) for n in range(2)]


def apart(name, size=9, namespace="default"):
    """Each pod refuses the racks of the others, by a term of its own, so that counting does not show how many fit."""

    def member(rank):
        others = Requirement("gang", "In", (name,)), Requirement("rank", "NotIn", (rank,))
        term, labels = PodTerm(others, "rack", frozenset([namespace])), {"gang": name, "rank": rank}
        return pod(f"{name}-{rank}", name, namespace=namespace, labels=labels, anti_affinity=(term,))

    return [group(name, size, namespace), *(member(str(rank)) for rank in range(size))]


def crowd(count=60):
    return Timed(*racks(8), *(fact for number in range(count) for fact in apart(f"hard-{number}")))


def test_case_75_hard_gangs_take_a_tenth_of_the_time_and_a_neighbours_pods_are_bound_at_once():
    world = crowd()
    for second in range(25):
        assert world.put(pod(f"small-{second}")).run(0.1).bound(f"small-{second}") == 1
        world.run(0.9)
    assert world.state.work.done / PER_SECOND < 0.11 * (world.now - START)
    assert world.longest < 1.2 * BUDGET
    assert {world.reason(f"hard-{number}") for number in range(60)} == {"NoPlacementFound"}


def test_a_gang_that_waits_for_its_turn_says_so():
    assert "waits for its turn" in crowd(20).run(2).report("hard-9").message


def test_every_costly_gang_starts_in_the_end():
    world = crowd(12).run(1).put(*racks(9, first=8)).run(30)
    assert [world.bound(f"hard-{number}") for number in range(12)] == [9] * 12
    assert world.engine.next_deadline() is None


def test_costly_gangs_come_to_rest():
    world = crowd(6).run(400)
    before = world.state.work.done
    assert world.run(600).state.work.done == before


def test_a_costly_gang_does_not_wait_for_all_those_of_another_namespace():
    world = crowd().run(0.2).put(group("large", 400, "other"))
    world.put(*(pod(f"large-{n}", "large", cpu=1 + n / 1000, namespace="other") for n in range(400)))
    assert world.run(0.01).bound("large") == 0
    assert world.run(3).bound("large") == 400


def test_a_gang_that_is_deleted_gives_up_its_turn():
    world = crowd(6).run(0.2)
    for number in range(6):
        world.remove(world.group(f"hard-{number}"), *world.pods(f"hard-{number}"))
    assert world.run(120).engine.next_deadline() is None
    assert not world.state.gangs


def test_no_gang_waits_for_a_turn_while_the_clock_stands_still():
    world = World(*racks(8), *(fact for number in range(4) for fact in apart(f"hard-{number}")))
    world.settle()
    assert not any("its turn" in world.report(f"hard-{number}").message for number in range(4))


def starving(pools, *facts, **options):
    world = World(*facts, *(node(f"n{n}", labels={"pool": str(n)}) for n in range(pools)), reserve_after=0)
    for number in range(pools):
        world.submit(f"running-{number}", 1, cpu=8, node=f"n{number}")
        world.submit(f"starving-{number}", 2, cpu=4, nodes=on_nodes(pool=str(number)), **options)
    return world.run()


def test_starving_gangs_in_separate_pools_do_not_wake_each_other():
    world = starving(30)
    assert len(world.state.starving) == 30
    for number in range(30):
        assert world.finish(f"running-{number}").run().bound(f"starving-{number}") == 2
    assert world.engine.decisions == 2 * 30


def test_starving_gangs_in_separate_pools_still_share_their_queues_limit():
    world = starving(3, queue("team", limit=16), group={"queue": "team"})
    assert len(world.state.starving) == 2
    world.remove(*world.pods("starving-0")).run(100)
    assert world.reservation("starving-2")


def leaders(size):
    members = (pod(f"serve-{n}", gpu=8, min_member=1, membership=in_replica(size, 0, f"serve-{n}")) for n in range(100))
    return World(node("a", gpu=8), *members)


def job_sets(size):
    world = Operated(1)
    for number in range(10):
        world.job_set(f"train-{number}", jobs("driver", 1), jobs("workers", size - 1, after=["driver"]))
    return world


def whole_jobs(size):
    made = [job(f"train-{number}", size, pod("template")) for number in range(100)]
    return World(node("a"), *made, *(pod(each.name, min_member=-1, controller=controller(each)) for each in made))


@pytest.mark.parametrize("cluster", [leaders, job_sets, whole_jobs])
def test_case_76_memory_follows_the_pods_that_exist_and_not_a_number_in_them(cluster):
    small, large = (cluster(size).run() for size in (10, 10_000))
    assert not large.binds
    assert footprint(large.engine) < 1.1 * footprint(small.engine)
