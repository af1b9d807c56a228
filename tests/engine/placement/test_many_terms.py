"""The work for constraints between pods grows with the members plus the terms, and not with their product."""

import pytest

from gangsched.engine.placement.constraints.constraint import DomainCounts
from gangsched.engine.state.pod_index import PodIndex
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import PodTerm, Port, Spread
from tests.engine.builders import HOST, group, node, pod, term
from tests.engine.world import World

SIZE = 100


@pytest.fixture
def work(monkeypatch):
    """Records each match of a pod against a term, each count made or changed, and each comparison of two ports."""
    calls = []
    for cls, name in ((PodIndex, "selects"), (DomainCounts, "__init__"), (DomainCounts, "add"), (Port, "clashes")):
        real = getattr(cls, name)
        monkeypatch.setattr(cls, name, lambda *args, real=real: calls.append(real) or real(*args))
    return calls


def cluster():
    return World(*(node(f"n{n}", labels={"zone": f"z{n % 4}"}) for n in range(SIZE)))


def exclusive(job):
    """The labels and anti-affinity with which JobSet and LeaderWorkerSet keep other jobs out of a domain."""
    others = (Requirement("job", "Exists"), Requirement("job", "NotIn", (job,)))
    return {"labels": {"job": job}, "anti_affinity": (PodTerm(others, HOST, frozenset(["default"])),)}


@pytest.mark.parametrize(
    "member",
    [
        lambda n: {"labels": {"pair": str(n // 2)}, "anti_affinity": (term(pair=str(n // 2)),)},
        lambda n: {"labels": {"pair": str(n // 2)}, "affinity": (term(pair=str(n // 2)),)},
        lambda n: {"labels": {"pair": str(n // 2)}, "preferred_pods": ((50, term(pair=str(n // 2))),)},
        lambda n: {"labels": {"app": "g"}, "spread": (Spread(term("zone", app="g")),), "cpu": 1 + n / 1000},
        lambda n: {"ports": (Port(2000 + n),)},
    ],
    ids=["anti-affinity", "affinity", "preference", "spread", "ports"],
)
def test_members_that_all_differ(member, work):
    world = cluster().put(group("g", SIZE), *(pod(f"g-{n}", "g", **member(n)) for n in range(SIZE)))
    assert world.run().bound("g") == SIZE
    assert len(work) < 10 * SIZE


def test_running_jobs_that_each_bar_all_others(work):
    world = cluster().put(*(pod(f"r{n}", node=f"n{n}", scheduler="other", **exclusive(str(n))) for n in range(50)))
    assert world.submit("plain", SIZE).run().bound("plain") == SIZE
    assert work == []

    world.submit("g", SIZE, labels={"job": "g"}).run()
    assert world.bound("g") == SIZE
    assert all(int(name[1:]) >= 50 for name in world.nodes_of("g"))
    assert len(work) < 10 * SIZE
