"""The engine neither decides nor writes while nothing changes, and its memory is bounded by the live objects."""

from collections.abc import Sized

from gangsched.engine import engine
from gangsched.model.pods import Controller
from gangsched.model.shapes import Port
from tests.engine.builders import node, pod, term
from tests.engine.world import World


def count_decisions(monkeypatch):
    decided, decide = [], engine.decide
    monkeypatch.setattr(
        engine, "decide", lambda state, gang, *rest: decided.append(gang.key) or decide(state, gang, *rest)
    )
    return decided


def test_case_24_a_useless_node_causes_no_writes_and_delays_nobody(monkeypatch):
    world = World(*(node(f"n{n}") for n in range(8)), reserve_after=1e6).submit("resident", 8, cpu=8).run()
    for number in range(1000):
        world.submit(f"g{number}", 8, cpu=8)
    writes = world.run(600).writes
    decided = count_decisions(monkeypatch)
    world.put(node("small", 1), pod("tiny")).run(600)
    assert world.binds[-1] == ("tiny", "small")
    assert [key.name for key in decided].index("Pod/tiny") <= 1
    assert world.writes - writes == 1


def test_case_26_a_gang_larger_than_the_cluster_is_told_once(monkeypatch):
    world = World(node("n")).submit("g", 9).run(10)
    assert (world.reason("g"), {each.unscheduled.reason for each in world.pods("g")}) == (
        "ExceedsCluster",
        {"Unschedulable"},
    )
    decided = count_decisions(monkeypatch)
    assert world.is_quiet(86400)
    assert (decided, world.engine.next_deadline()) == ([], None)


def test_one_pod_ending_wakes_one_of_many_equal_gangs(monkeypatch):
    world = World(node("n", 1), reserve_after=1e6)
    for number in range(200):
        world.submit(f"g{number:03}", 1)
    world.run(1)
    decided = count_decisions(monkeypatch)
    assert world.finish("g000").run().bound("g001") == 1
    assert [key.name for key in decided[:2]] == ["g001", "g002"]


def sizes(root, path="", seen=None):
    """The length of every container that the engine reaches, but for its caches and past runs, which have a bound."""
    seen = set() if seen is None else seen
    found = {}
    for name, value in vars(root).items():
        if id(value) in seen or name.endswith(("derived", "history")):
            continue
        seen.add(id(value))
        if isinstance(value, Sized) and not isinstance(value, str):
            found[f"{path}.{name}"] = len(value)
        elif type(value).__module__.startswith("gangsched") and hasattr(value, "__dict__"):
            found |= sizes(value, f"{path}.{name}", seen)
    return found


def test_case_25_tables_return_to_their_first_size():
    world = World(node("a", 64), node("b", 64))

    def come_and_go(numbers):
        for number in numbers:
            name = f"g{number}"
            traits = {
                "controller": Controller("Job", name, name),
                "labels": {"app": name},
                "ports": (Port(number + 1),),
            }
            world.submit(name, 2, cpu=2, anti_affinity=(term(app=name),), **traits)
        world.run(400)
        world.remove(*(fact for fact in list(world.facts.values()) if fact.name not in ("a", "b"))).run(4000)

    come_and_go(range(50))
    before = sizes(world.engine)
    for first in range(50, 1550, 50):
        come_and_go(range(first, first + 50))
    assert len(world.binds) > 900
    assert sizes(world.engine) == before
