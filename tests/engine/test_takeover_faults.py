"""What a scheduler has published may be out of date by the time that its successor reads it."""

from tests.engine.builders import node
from tests.engine.world import World


def test_room_was_held_for_a_gang_whose_other_pods_have_gone_since():
    world = World(node("n", 3)).submit("g", 3).run().remove("g-0").run()
    assert world.reservation("g").purpose == "LostMember"
    world.remove("g-1", "g-2").restart(published=True)
    assert world.submit("next", 3).run().bound("next") == 3
