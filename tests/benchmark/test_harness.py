from xml.etree import ElementTree

import pytest

from hack.benchmark.plot import svg
from hack.benchmark.results import Results, Run, Spread, percentiles
from hack.benchmark.schedulers import SCHEDULERS
from hack.benchmark.suite import plan
from hack.benchmark.table import show
from hack.benchmark.tally import Tally
from hack.benchmark.workload import RACK, Gang, Pool, Size

POOL, OTHER = Pool("a", 2, Size(1000, 1024, 1)), Pool("b", 2, Size(1000, 1024, 1))
MACHINE = {"processor": "<odd> & fast", "kubernetes": "v1.34.3", "python": "3.11"}


def tally_of(*nodes):
    """A gang of three that must share a rack, bound to these nodes."""
    tally = Tally()
    tally.add_nodes([*POOL.nodes(9), *OTHER.nodes(1)])
    tally.add_gangs([Gang("g", 3, Size(1, 1, 1), POOL, {"topology": {"required": RACK}})])
    for index, node in enumerate(nodes):
        tally.bound(f"g-{index}", node, index)
    return tally


@pytest.mark.parametrize(
    ("nodes", "knows_gangs", "problems"),
    [
        (["a-0", "a-0", "a-7"], True, []),
        (["a-0", "a-0", "a-0"], False, ["nodes that were overfilled: 1, such as a-0"]),
        (["a-0", "a-0", "b-0"], False, ["gangs outside their pool: 1, such as g"]),
        (["a-0", "a-0", "a-8"], True, ["gangs outside their required topology: 1, such as g"]),
        (["a-0", "a-1"], True, ["gangs that are partly bound: 1, such as g"]),
        (["a-0", "a-8"], False, []),
    ],
)
def test_a_run_is_judged_by_where_its_pods_went(nodes, knows_gangs, problems):
    assert tally_of(*nodes).problems(knows_gangs) == problems


def test_room_is_free_only_once_its_pod_has_ended():
    in_time, too_early = tally_of("a-0", "a-0"), tally_of("a-0", "a-0", "a-0")
    for tally in (in_time, too_early):
        tally.ended("g-0", "a-0", 5)
    in_time.bound("g-2", "a-0", 6)
    assert not in_time.problems(True)
    assert too_early.problems(True)


def test_ratios_are_between_medians_of_valid_runs(capsys):
    speeds = {"gangsched": [900, 300, 400], "floor": [500, 800, 1000]}
    runs = [Run("plain", name, 1, "small", {"pods_per_s": each}) for name in speeds for each in speeds[name]]
    runs.append(Run("plain", "gangsched", 4, "small", {"pods_per_s": 9000}, problems=["overfilled"]))
    results = Results(MACHINE, 1, runs)

    assert results.summary("plain")["pods_per_s"]["gangsched"] == Spread(400, 300, 900)
    show(results)
    assert "400 (300 to 900) 800 (500 to 1,000) 0.5" in " ".join(capsys.readouterr().out.split())
    plot = ElementTree.fromstring(svg(results))
    _, ours, floor = plot.findall("{*}rect")
    assert float(floor.get("width")) == 2 * float(ours.get("width"))
    assert MACHINE["processor"] in "".join(plot.itertext())


def test_percentiles_are_samples():
    percentiles(run := Run("churn", "floor", 1), "pod", [each / 1000 for each in range(200, 0, -1)])
    assert run.figures == {"pod_p50_ms": 100, "pod_p99_ms": 198}


def test_each_scheduler_goes_first_once():
    order = [run.scheduler for run in plan(["plain"], SCHEDULERS, 3)]
    assert sorted(order) == sorted(3 * SCHEDULERS)
    assert set(order[::3]) == set(SCHEDULERS)
