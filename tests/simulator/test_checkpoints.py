import json

import pytest

from gangsched.model.policy import Policy
from gangsched.simulator.comparison import Setting, simulate
from gangsched.simulator.inputs import Inputs, load
from tests.cluster import builders as b

HEADER = "submit,size,runtime,priority,checkpoint\n"


@pytest.mark.parametrize(
    ("urgent", "useful", "lost", "end"),
    [
        ([], [(0, 1000)], [], 1000),
        ([700], [(0, 600), (870, 1270)], [(600, 700), (750, 870)], 1270),
        ([600], [(0, 600), (770, 1170)], [(650, 770)], 1170),
        ([100], [(270, 1270)], [(0, 100), (150, 270)], 1270),
        ([400, 500], [(0, 300), (670, 1370)], [(300, 400), (450, 500), (550, 670)], 1370),
        ([400, 900], [(0, 300), (570, 870), (1070, 1470)], [(300, 400), (450, 570), (870, 900), (950, 1070)], 1470),
    ],
)
def test_an_eviction_costs_the_work_since_the_checkpoint_and_two_minutes(write, urgent, useful, lost, end):
    jobs = write("jobs.csv", HEADER + "0,1,1000,0,5m\n" + "".join(f"{at},1,50,9,\n" for at in urgent))
    _, outcome, figures = simulate(load(Inputs(csv=jobs, nodes=(1,)), Policy()), Setting("", Policy()))
    history = outcome.histories[0]
    assert [(span.start, span.end) for span in history.spans if not span.lost] == useful
    assert [(span.start, span.end) for span in history.spans if span.lost] == lost
    assert (history.end, history.wait) == (end, end - 1000)
    assert (figures.useful_work_s, figures.lost_work_s) == (1000 + 50 * len(urgent), sum(b - a for a, b in lost))


def test_the_flag_overrules_the_column_and_can_be_compared(write, figures):
    given = "--csv", write("jobs.csv", HEADER + "0,1,1000,0,5m\n700,1,50,9,\n"), "--nodes", "1"
    told = figures(*given, "--compare", "checkpoint=never", "--compare", "checkpoint=10s")
    assert [each["lost_work_s"] for each in (told, *told["compared"])] == [220, 700, 120]
    assert figures(*given, "--checkpoint", "10s")["settings"] == told["compared"][1]["settings"]


def test_a_job_that_checkpoints_is_interruptible(write):
    jobs = write("jobs.csv", HEADER + "0,1,9,0,5m\n0,1,9,0,\n0,1,9,0,0\n0,1,9,0,never\n")
    pods = [job.members[0][0] for job in load(Inputs(csv=jobs, nodes=(1,)), Policy()).jobs]
    assert [pod.traits.settings.interruptible for pod in pods] == [True, None, None, None]


def test_an_annotation_gives_a_manifest_its_checkpoints(write, figures):
    times = {"simulate.gangsched.io/runtime": "1000s", "simulate.gangsched.io/checkpoint": "5m"}
    pod = b.pod("p", annotations=times)
    pod["spec"]["terminationGracePeriodSeconds"] = 0
    jobs = write("jobs.csv", HEADER + "0,9,1,0,\n700,1,50,9,\n")
    told = figures("-f", write("pod.json", json.dumps(pod)), "--csv", jobs, "--nodes=1", "--node-size=cpu=1,pods=1")
    assert (told["evictions"], told["duration_s"]) == (1, 1270)


@pytest.mark.parametrize(
    ("checkpoint", "evictions", "not_run"),
    [("1m", 2, {}), ("", 1, {"still waiting (Held)": 1}), ("1h", 1, {"still waiting (Held)": 1})],
)
def test_only_checkpoints_carry_a_job_past_the_maximum_run_time(write, figures, checkpoint, evictions, not_run):
    queues = write("queues.json", json.dumps(b.queue("default", maxRuntimeSeconds=600)))
    told = figures("--csv", write("jobs.csv", f"{HEADER}0,2,1500,0,{checkpoint}\n"), "--nodes", "2", "-f", queues)
    assert (told["evictions"], told["not_run"]) == (evictions, not_run)
