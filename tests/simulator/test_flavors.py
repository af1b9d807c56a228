import json

import pytest

from gangsched.model.errors import UserError
from tests.cluster import builders as b

H100, A100 = "NVIDIA-H100-80GB-HBM3", "NVIDIA-A100-SXM4-40GB"
FLEET = ("--nodes", "2", "--node-size", f"gpu=8,flavor={H100}", "--nodes", "4", "--node-size", f"gpu:{A100}=4")


@pytest.fixture
def run(write, figures):
    def run(rows, *flags):
        return figures("--csv", write("jobs.csv", "\n".join(["submit,runtime,num_gpu,gpu model,queue", *rows])), *flags)

    return run


@pytest.mark.parametrize(
    ("second", "wait"), [(H100, 100), ("h100", 100), ("A100", 0), ("", 0), ("any", 0), ("H100|A100", 0)]
)
def test_a_job_waits_for_its_flavor(run, second, wait):
    told = run(["0,100,16,H100,", f"0,100,4,{second},"], *FLEET)
    assert (told["nodes"], told["jobs"], told["max_wait_s"]) == (6, 2, wait)


def test_a_job_is_split_for_the_nodes_that_it_may_use(run):
    told = run(["0,9,16,h100,", "0,9,16,a100,", "0,9,32,,"], *FLEET)
    assert [(size["largest"], size["jobs"]) for size in told["sizes"]] == [(2, 1), (4, 1), (8, 1)]


def test_jobs_that_their_flavor_cannot_hold_are_counted(run):
    told = run(["0,9,1,a10,", "0,9,24,h100,", "0,9,1,,"], *FLEET)
    assert told["not_run"] == {"larger than the cluster": 1, "no node of its flavor": 1}
    assert f"line 2 asks for a10, and the nodes are {A100}, {H100}" in " ".join(told["notes"])


def test_nodes_without_a_flavor_stand_for_any(run):
    told = run(["0,9,1,h100,"], "--nodes", "1", "--node-size", "gpu=8")
    assert (told["jobs"], told["notes"]) == (1, ["The nodes have no flavor, so they stand for any: h100."])


@pytest.mark.parametrize("flags", [(), ("--flavor-label", "example.com/model")])
def test_a_limit_on_a_flavor_holds(run, write, flags):
    queues = write("queues.json", json.dumps([b.queue("lab", limit={f"nvidia.com/gpu:{H100}": 8})]))
    assert run(["0,100,8,h100,lab"] * 2, *FLEET, "-f", queues, *flags)["max_wait_s"] == 100


def test_the_limit_on_nodes_is_for_all_kinds_together(run):
    with pytest.raises(UserError, match="30,000 nodes"):
        run(["0,9,1,,"], *("--nodes", "15000", "--node-size", "gpu=8") * 2)
