import json

import pytest

from gangsched.model.errors import UserError
from tests.cluster import builders as b


@pytest.fixture
def run(write, figures):
    def run(rows, queues, *flags):
        start = {"apiVersion": "gangsched.io/v1alpha1", "kind": "GangQueue"}
        manifests = [start | {"metadata": {"name": name}, "spec": spec} for name, spec in queues.items()]
        given = ("-f", write("queues.json", json.dumps(manifests))) if queues else ()
        return figures(
            "--csv", write("jobs.csv", "\n".join(["submit,size,runtime,queue,priority", *rows])), *given, *flags
        )

    return run


@pytest.mark.parametrize(("sizes", "nodes"), [((1,), "32"), ((2,), "32"), ((1, 2, 4), "128")])
def test_endless_backlogs_share_by_weight(run, sizes, nodes):
    """Shares are exact only to about one gang, so mixed sizes need a cluster of many times the largest."""
    rows = [f"0,{sizes[n % len(sizes)]},{600 + n * 37 % 500},{queue},0" for n in range(500) for queue in "ab"]
    queues = run(rows, {"a": {"weight": 1}, "b": {"weight": 3}}, "--nodes", nodes, "--until", "2h")["queues"]
    assert all(queue["not_started"] for queue in queues.values())
    assert queues["a"]["share"] == pytest.approx(0.25, rel=0.05)
    assert queues["b"]["share"] == pytest.approx(0.75, rel=0.05)


def test_an_evicted_gang_starts_from_scratch_and_its_work_is_lost(run):
    told = run(["0,2,1000,,0", "100,2,50,,9"], {}, "--nodes", "2", "--compare", "preemption=disabled")
    assert (told["evictions"], told["lost_work_s"], told["max_wait_s"], told["duration_s"]) == (1, 200, 150, 1150)
    without = told["compared"][0]
    assert (without["evictions"], without["lost_work_s"], without["max_wait_s"]) == (0, 0, 900)


def test_a_guarantee_is_taken_back_from_the_borrower(run):
    queues = {"owner": {"guaranteed": {"cpu": "2"}}, "borrower": {}}
    told = run(["0,2,1000,borrower,0", "100,2,50,owner,0"], queues, "--nodes", "2")["queues"]
    seen = {name: (queue["evictions"], queue["lost_work_s"], queue["max_wait_s"]) for name, queue in told.items()}
    assert seen == {"borrower": (1, 200, 150), "owner": (0, 0, 0)}


def test_a_limit_holds_and_a_job_beyond_it_is_reported(run):
    told = run(["0,1,100,a,0", "0,1,100,a,0", "0,2,100,a,0"], {"a": {"limit": {"cpu": "1"}}}, "--nodes", "4")
    assert (told["max_wait_s"], told["not_run"]) == (100, {"still waiting (QuotaExceeded)": 1})


def test_a_mistyped_queue_is_refused(run):
    with pytest.raises(UserError, match="no GangQueue is named 'reserch'; did you mean 'research'"):
        run(["0,1,5,reserch,0"], {"research": {}}, "--nodes", "1")


def test_a_malformed_queue_is_refused(run):
    with pytest.raises(UserError, match="GangQueue a: weight is -1"):
        run(["0,1,5,a,0"], {"a": {"weight": -1}}, "--nodes", "1")


def test_a_job_that_names_no_queue_is_in_its_namespaces(write, figures):
    namespace = b.manifest("v1", "Namespace", "default", metadata={"name": "default", "annotations": {b.QUEUE: "team"}})
    objects = [
        b.queue("team", limit={"pods": 1}),
        namespace,
        b.pod("p", annotations={"simulate.gangsched.io/runtime": "1m"}),
    ]
    files = "-f", write("cluster.json", json.dumps(objects)), "--csv", write("jobs.csv", "submit,size,runtime\n0,1,60")
    told = figures(*files, "--nodes", "4", "--node-size", "cpu=1")["queues"]
    assert {name: (queue["jobs"], queue["max_wait_s"]) for name, queue in told.items()} == {"team": (2, 60)}


def expression(operator, *values):
    return {"matchExpressions": [{"key": "team", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("above", "own"),
    [
        ({}, {"matchLabels": {"team": "a"}}),
        ({}, {"matchLabels": {"kubernetes.io/metadata.name": "lab"}}),
        (expression("In", "a", "b"), expression("NotIn", "a")),
        (expression("Exists"), expression("NotIn", "x")),
        (expression("DoesNotExist"), {"matchLabels": {"site": "x"}}),
    ],
)
def test_jobs_run_in_queues_that_select_namespaces(run, above, own):
    queues = {
        "top": {"namespaceSelector": above},
        "a": {"parent": "top", "namespaceSelector": own, "limit": {"cpu": 1}},
    }
    told = run(["0,1,100,a,0", "0,1,100,a,0", "0,1,100,,0"], queues, "--nodes", "4")["queues"]
    assert {name: (each["jobs"], each["max_wait_s"]) for name, each in told.items()} == {
        "a": (2, 100),
        "default": (1, 0),
    }


@pytest.mark.parametrize(
    ("row", "queues", "said"),
    [
        ("0,9,5,,0", {}, r"larger than the cluster: 1.*line 2 has 9 members of 1 cpu, and the nodes hold 2"),
        ("0,2,5,a,0", {"a": {"limit": {"cpu": 1}}}, r"still waiting \(QuotaExceeded\): 1.*line 2: .*limit"),
        ("0,,5,,0", {}, "no size: 1"),
    ],
)
def test_a_run_in_which_no_job_starts_is_an_error_with_its_cause(run, row, queues, said):
    with pytest.raises(UserError, match=f"jobs.csv: no job could start .{said}"):
        run([row], queues, "--nodes", "2")


@pytest.mark.parametrize(
    ("column", "queues"), [("user", ["ann-lee", "user-7"]), ("Cost Centre", ["default", "r-d"]), ("queue", ["a"])]
)
def test_any_column_can_give_the_queue(write, figures, column, queues):
    jobs = write("jobs.csv", "submit,size,runtime,queue,User Name,cost_centre\n0,1,5,a,Ann_Lee,R&D\n0,1,5,a,7,\n")
    assert list(figures("--csv", jobs, "--nodes", "1", "--queue-by", column)["queues"]) == queues


def test_a_queue_by_a_column_that_is_not_there_is_refused(run):
    with pytest.raises(UserError, match="--queue-by names 'team', but the columns are submit, size"):
        run(["0,1,5,,0"], {}, "--nodes", "1", "--queue-by", "team")


@pytest.mark.parametrize(("column", "queues"), [("namespace", ["lab", "shop"]), ("user", ["ann", "default"])])
def test_manifests_can_be_queued_by_namespace_or_user(write, figures, column, queues):
    times = {"simulate.gangsched.io/runtime": "1m", b.QUEUE: "gone"}
    pods = [b.pod("p", annotations=times | {"gangsched.io/user": "Ann"}), b.pod("q", annotations=times)]
    for pod, namespace in zip(pods, ("lab", "shop"), strict=True):
        pod["metadata"]["namespace"] = namespace
    objects = [*pods, b.queue("gone", limit={"pods": 0})]
    told = figures("-f", write("all.json", json.dumps(objects)), "--nodes=2", "--node-size=cpu=1", "--queue-by", column)
    assert {name: each["jobs"] for name, each in told["queues"].items()} == dict.fromkeys(queues, 1)
