"""A bug that is hit while the line is being ordered sets one gang aside, and scheduling goes on."""

import pytest

from gangsched.engine.pending import best_case, requeue_hints
from gangsched.engine.quota import fair_share
from gangsched.model.errors import GangFault
from tests.engine.builders import node, pod, queue
from tests.engine.world import World


def broken(*_):
    raise ZeroDivisionError("a bug")


def fails_once(world):
    """Returns the name of the gang that was set aside."""
    with pytest.raises(GangFault) as fault:
        world.run()
    name = fault.value.args[0].name
    assert "ZeroDivisionError: a bug" in world.run().report(name).message
    return name


def test_a_fault_in_choosing_among_queues_sets_one_gang_aside(monkeypatch):
    world = World(node("n"), queue("a"), queue("b")).submit("one", 1, queue="a").submit("two", 1, queue="b")
    monkeypatch.setattr(fair_share, "_standing", broken)
    assert (fails_once(world), world.bound("two")) == ("one", 1)
    assert world.run(61).bound("one") == 1


def test_a_fault_in_prefiltering_a_priority_level_leaves_its_other_gangs_to_their_decisions(monkeypatch):
    world = World(node("n", 3), pod("p", cpu=3)).run().submit("one", 1, cpu=1).submit("two", 1, cpu=2).run()
    monkeypatch.setattr(best_case, "room_now", broken)
    assert (fails_once(world.remove("p")), world.bound("two")) == ("one", 1)


def test_a_fault_in_waking_one_gang_does_not_keep_others_asleep(monkeypatch):
    world = World(node("n", 4), pod("p", cpu=2)).run().submit("one", 2, minimum=1).submit("two", 2, minimum=1).run()
    may_have_victims = requeue_hints.may_have_victims
    monkeypatch.setattr(
        requeue_hints,
        "may_have_victims",
        lambda state, gang: (broken if gang.key.name == "one" else may_have_victims)(state, gang),
    )
    assert (fails_once(world.remove("p")), world.bound("two")) == ("one", 2)
