"""`limitPerUser` holds each user back, and nobody else."""

import pytest

from gangsched.manifests.queues import read_queue
from gangsched.model.flavors import FLAVOR_LABEL
from tests.engine.builders import GPU, amounts, node, pod, queue
from tests.engine.quota.test_holds import hold
from tests.engine.world import World


def limited(cores=4, size=16, **policy):
    return World(node("n", size), queue("default", limit_per_user=amounts(cores)), **policy)


def test_a_user_at_the_limit_waits_and_reserves_nothing_while_a_colleague_starts():
    world = limited(size=8, reserve_after=0).submit("a0", 4, user="ann").run(1).submit("a1", 4, user="ann").run(5)
    assert world.reason("a1") == "QuotaExceeded" and not world.reservation("a1")
    assert "user ann in queue default is limited to 4" in world.report("a1").message
    assert world.submit("b0", 4, user="bob").run(5).bound("b0") == 4 and world.is_quiet()
    assert world.finish("a0").run(1).bound("a1") == 4


def test_gangs_without_a_user_count_as_one_user_in_each_namespace():
    world = limited(1).put(pod("first"), pod("second"), pod("other", namespace="other")).run(1)
    assert {name for name, _ in world.binds} == {"first", "other"}
    assert "names no user" in world.report("second").message


def test_a_gang_larger_than_the_limit_says_so_and_blocks_nobody():
    world = limited(reserve_after=0).submit("big", 5, user="ann").run(1).submit("small", 4, user="ann").run(1)
    assert "raise the limit" in world.report("big").message and world.bound("small") == 4


@pytest.mark.parametrize(("own", "bound"), [(None, 0), ((), 3), (amounts(3), 3)])
def test_a_child_inherits_the_limit_unless_it_sets_one(own, bound):
    world = World(node("n"), queue("org", limit_per_user=amounts(2)), queue("team", "org", limit_per_user=own))
    assert world.submit("g", 3, queue="team", user="ann").run(1).bound("g") == bound


@pytest.mark.parametrize("restarts", [False, True])
def test_a_limit_on_one_flavor_sends_the_user_to_another(restarts):
    nodes = (node(name, gpu=gpus, labels={FLAVOR_LABEL: name}) for name, gpus in (("h100", 4), ("a100", 8)))
    world = World(*nodes, queue("default", limit_per_user=((f"{GPU}:h100", 2),)))
    for name in ("a0", "a1", "b0"):
        world.submit(name, 2, gpu=1, user=name[0]).run(1)
        if restarts:
            world.restart()
    assert [world.nodes_of(name)[0] for name in ("a0", "a1", "b0")] == ["h100", "a100", "h100"]


def test_only_the_users_own_gangs_are_evicted_for_the_limit():
    world = limited().submit("a0", 4, user="ann").run(1).submit("b0", 4, user="bob").run(1)
    world.submit("urgent", 4, user="ann", priority=1).run(5)
    assert world.bound("urgent") == world.bound("b0") == 4 and not world.bound("a0")


def test_nobody_is_evicted_for_a_gang_that_its_limit_would_still_hold_back():
    world = limited(size=8).submit("a0", 4, user="ann", priority=1).submit("b0", 4, user="bob").run(1)
    assert not world.submit("a1", 4, user="ann", priority=1).run(5).evicted


def test_a_users_small_gangs_do_not_keep_the_same_users_large_one_out():
    world = limited(2, reserve_after=10).submit("s0", 1, user="ann").submit("s1", 1, user="ann").run(1)
    world.submit("large", 2, user="ann").run(1).submit("s2", 1, user="ann").run(20)
    assert not world.finish("s0").run(5).bound("s2") and "default/large" in world.report("s2").message
    assert world.finish("s1").run(1).bound("large") == 2


@pytest.mark.parametrize("goes", [lambda w: w.remove(*w.pods("large"), w.group("large")), lambda w: hold(w, "large")])
def test_the_limit_that_was_kept_for_a_gang_is_free_once_it_is_deleted_or_held(goes):
    world = limited(2, reserve_after=0).submit("s0", 1, user="ann").run(1).submit("large", 2, user="ann").run(1)
    assert not world.submit("s1", 1, user="ann").run(1).bound("s1")
    assert goes(world).run(1).bound("s1")


def test_gangs_beyond_the_limit_ask_no_autoscaler_for_nodes():
    world = limited(size=4).submit("busy", 4, user="cyd").run(1)
    for name in ("a0", "a1", "b0"):
        world.submit(name, 4, user=name[0]).run(2)
    assert [world.reason(name) == "QuotaExceeded" for name in ("a0", "a1", "b0")] == [False, True, False]


def test_the_limit_holds_across_a_restart_and_follows_an_edit():
    world = limited().submit("a0", 4, user="ann").run(1).submit("a1", 1, user="ann").run(1)
    world.restart()
    assert not world.run(5).bound("a1")
    assert world.put(queue("default", limit_per_user=amounts(5))).run(1).bound("a1")


def test_a_bad_limit_names_its_field():
    read = read_queue({"metadata": {"name": "q"}, "spec": {"limitPerUser": {"cpu": "-1"}}})
    assert read.invalid == "limitPerUser cpu is -1, which is negative"
