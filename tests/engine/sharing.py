"""What the tests of queues and preemption have in common."""

from tests.engine.world import World


def returning(*facts, **policy):
    """A world whose victims are re-created at once."""
    world = World(*facts, **policy)
    world.recreates = "at once"
    return world


def is_at_rest(world):
    """Nothing more is bound or evicted, even by a new process. Reservations may come and go."""
    before = len(world.binds), len(world.evicted)
    world.run(3)
    quiet = world.is_quiet(100)
    world.run(8000).restart()
    world.run(600)
    return quiet and before == (len(world.binds), len(world.evicted))
