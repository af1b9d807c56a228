"""The engine's commands follow from its events and steps alone, so a logged history can be replayed."""

import pytest

from gangsched.engine.engine import Engine
from tests.engine import world
from tests.engine.builders import node, queue
from tests.engine.contest import Contest
from tests.engine.histories import Everything

DECIDING = {"handle", "step"}
STATUS = {"pull_status", "take_report"}


class LoggedEngine:
    """Logs the name, the arguments and the result of each call."""

    def __init__(self, policy):
        self.policy, self.log, self._engine = policy, [], Engine(policy)

    def __getattr__(self, name):
        found = getattr(self._engine, name)
        if name not in DECIDING | STATUS:
            return found

        def call(*args, **kwargs):
            result = found(*args, **kwargs)
            self.log.append((name, args, kwargs, result))
            return result

        return call


@pytest.fixture(
    params=[(kind, seed) for kind in (Contest, Everything) for seed in range(10)],
    ids=lambda case: f"{case[0].__name__}-{case[1]}",
)
def engines(request, monkeypatch):
    """The engines of one seeded history: the first, and one more for each restart."""
    made = []
    monkeypatch.setattr(world, "Engine", lambda policy: made.append(LoggedEngine(policy)) or made[-1])
    kind, seed = request.param
    assert kind(seed).play().binds
    return made


def replay(logged, calls):
    fresh = Engine(logged.policy)
    for number, (name, args, kwargs, result) in enumerate(logged.log):
        if name in calls:
            assert getattr(fresh, name)(*args, **kwargs) == result, f"call {number}: {name}"


def test_a_logged_history_gives_a_fresh_engine_the_same_commands_and_status(engines):
    for logged in engines:
        replay(logged, DECIDING | STATUS)


def test_an_engine_whose_status_is_never_pulled_gives_the_same_commands(engines):
    for logged in engines:
        replay(logged, DECIDING)


def test_grace_periods_are_cut_in_an_order_that_no_hash_decides():
    cluster = world.World(node("n", 12), queue("a", guaranteed=12)).submit("slow", 12, grace=9999).run()
    for each in cluster.pods("slow"):
        cluster.change(each, deleted=cluster.now + 9999)
    cluster.manual = True
    [cut] = cluster.submit("owed", 12, group={"queue": "a"}).run().pending
    assert [each.uid for each in cut.pods] == sorted(each.uid for each in cluster.pods("slow"))
