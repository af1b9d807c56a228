import json
import random

import pytest

from gangsched.manifests.files.sources import Source
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.simulator.inputs import Inputs, load
from gangsched.simulator.nodes import NodeSize
from gangsched.simulator.sacct_table import is_sacct
from gangsched.simulator.sacct_trace import read_sacct
from gangsched.simulator.trace import GPU, Part
from tests.cluster import builders as b

GIB = 2**30
TRES = "billing=32,cpu=32,gres/gpu:h100=16,gres/gpu=16,mem=1.50T,node=2"
NODES = ("--nodes", "2", "--node-size", "cpu=64,memory=1Ti,gpu=8,flavor=NVIDIA-H100-80GB-HBM3")
WIDTHS = {"JobID": -12, "JobIDRaw": -12, "User": 9, "Submit": 19, "Start": 19, "End": 19, "NNodes": 8, "AllocTRES": 70}
"""Any other column is 10 wide. A negative width is aligned to the left."""


def job(job_id, **cells):
    return {
        "JobID": job_id,
        "JobName": "train",
        "User": "ann",
        "Account": "Vision_Lab",
        "Partition": "gpu",
        "Submit": "2025-03-01T10:00:00",
        "Start": "2025-03-01T10:05:00",
        "End": "2025-03-01T11:05:00",
        "Elapsed": "01:00:00",
        "Timelimit": "02:00:00",
        "State": "COMPLETED",
        "Priority": "4294868299",
        "NNodes": "2",
        "NCPUS": "32",
        "AllocTRES": TRES,
    } | cells


def step(job_id, name):
    return job(f"{job_id}.{name}", JobName=name, User="", Partition="", Timelimit="", Priority="")


def unstarted(job_id, state):
    return job(job_id, State=state, Start="None", End="Unknown", Elapsed="00:00:00", AllocTRES="")


def delimited(rows, delimiter="|", end="", only=None):
    titles = only or list(rows[0])
    return "".join(delimiter.join(row) + end + "\n" for row in (titles, *([row[t] for t in titles] for row in rows)))


def fixed(rows, only=None, **widths):
    """As Slurm prints: text is cut with a +, titles are cut without one, and durations run over."""
    widths = {title: (WIDTHS | widths).get(title, 10) for title in only or rows[0]}

    def cell(title, text):
        data, width = text.encode(), abs(widths[title])
        if len(data) > width and title != "Elapsed":
            data = data[: width - 1] + b"+"
        return (data.ljust(width) if widths[title] < 0 else data.rjust(width)).decode() + " "

    head = [{t: t[: abs(width)] for t, width in widths.items()}, {t: "-" * abs(width) for t, width in widths.items()}]
    return "".join("".join(cell(title, row[title]) for title in widths) + "\n" for row in head + rows)


def read(text, **options):
    return read_sacct(Source("jobs.txt", text), **options)


def only(rows, *titles):
    (record,) = read(delimited(rows, only=titles)).records
    return record


LOG = [
    job("100", JobName="größe"),
    *(step("100", name) for name in ("batch", "extern", "0")),
    job("1234567_1000", JobName='"a|b', Elapsed="12-01:00:00", Timelimit="14-00:30:00", Priority="1"),
    step("1234567_1000", "0"),
    job("102", Timelimit="Partition_Limit", State="CANCELLED by 1001", Elapsed="00:00:30"),
    job("103", Timelimit="UNLIMITED", State="RUNNING", End="Unknown"),
    unstarted("104", "CANCELLED by 0"),
    unstarted("105_[1-9%2]", "PENDING"),
    unstarted("106", "DEADLINE"),
]


@pytest.mark.parametrize(
    "text",
    [
        delimited(LOG),
        delimited(LOG, end="|"),
        delimited(LOG, "^|^"),
        delimited(LOG, "@", "@"),
        delimited([row | {"JobName": "a"} for row in LOG], ","),
        delimited(LOG, only=list(reversed(LOG[0]))),
        delimited(LOG, only=[title for title in LOG[0] if title != "JobID"]),
        "$ sacct -aP -o " + ",".join(["ExitCode", *LOG[0]]) + "\n" + delimited(LOG),
        delimited(LOG[:7]) + delimited(LOG[4:]),
        fixed(LOG),
        fixed(LOG, only=list(reversed(LOG[0]))),
        fixed(LOG[:4]) + fixed(LOG[4:]),
        "\n".join(line.rstrip() for line in fixed(LOG).splitlines()),
    ],
    ids=range(13),
)
def test_every_layout_gives_the_same_jobs(text):
    trace = read(text)
    times = [(record.runtime, record.limit) for record in trace.records]
    assert times == [(3600, 7200), (289 * 3600, 336.5 * 3600), (30, None), (3600, None)]
    part = Part(2, (), (("cpu", 32_000), ("memory", 1536 * GIB), (GPU, 16)), ("h100",))
    seen = {(record.parts, record.queue, record.user, record.priority) for record in trace.records}
    assert seen == {((part,), "vision-lab", "ann", 0)}
    skipped = {each.cause: each.count for each in trace.skipped}
    assert skipped == {"cancelled": 1, "pending": 9 if "JobID" in text else 1, "never started": 1}
    assert is_sacct(Source("", text))


def test_steps_are_no_jobs_and_priority_evicts_nobody(write, figures):
    draw, rows = random.Random(1), []
    for number in range(60):
        gpus = draw.choice((1, 2, 4, 8))
        cells = {
            "Submit": f"2025-03-01T10:{number:02}:00",
            "Priority": str(4294868299 - draw.randrange(10**6)),
            "Account": draw.choice(("vision", "speech")),
            "AllocTRES": f"billing=8,cpu=8,gres/gpu:h100={gpus},gres/gpu={gpus},mem=64G,node=1",
        }
        rows += [job(str(number), **cells), *(step(number, name) for name in ("batch", "extern", "0"))]
    told = figures("--sacct", write("jobs.txt", delimited(rows)), *NODES)
    assert (told["jobs_read"], told["jobs"], told["evictions"]) == (60, 60, 0)
    assert list(told["queues"]) == ["speech", "vision"]
    assert told["useful_work_s"] == sum(int(row["AllocTRES"].split("=")[3][0]) * 3600 for row in rows[::4])
    assert figures("--csv", "jobs.txt", *NODES) == told == figures("--csv", "-", *NODES, stdin=fixed(rows))


@pytest.mark.parametrize(
    "header",
    ["JobID,Submit,Nodes,Elapsed,Priority", "name,submit,nnodes,elapsed", "JobID,Submit,NNodes,Elapsed,GPUs", ""],
)
def test_a_csv_with_words_of_its_own_is_not_taken_for_sacct(header):
    assert not is_sacct(Source("", header + "\n"))


@pytest.mark.parametrize(
    ("cells", "part"),
    [
        ({"NNodes": "3"}, Part(3)),
        ({"ReqNodes": "2K"}, Part(2048)),
        ({"AllocCPUS": "96"}, Part(None, (), (("cpu", 96_000),))),
        ({"NNodes": "2", "ReqMem": "4Gn"}, Part(2, (), (("memory", 8 * GIB),))),
        ({"NCPUS": "4", "ReqMem": "512Mc"}, Part(None, (), (("cpu", 4000), ("memory", 2 * GIB)))),
        ({"NNodes": "2", "ReqMem": "0?"}, Part(2)),
        ({"AllocTRES": "mem=1024,node=1"}, Part(1, (), (("memory", GIB),))),
        ({"AllocTRES": "gres/gpu:a=1,gres/gpu:b=2,node=1"}, Part(1, (), ((GPU, 3),), ("a", "b"))),
        ({"AllocTRES": "gres/gpu=2,gres/gpumem=80G,gres/gpuutil=0,node=1"}, Part(1, (), ((GPU, 2),))),
        ({"AllocTRES": "gres/gpu:a=8,node=1", "ReqTRES": "gres/gpu=2,node=1"}, Part(1, (), ((GPU, 8),))),
        ({"AllocTRES": "", "ReqTRES": "gres/gpu:a=2,node=1"}, Part(1, (), ((GPU, 2),), ("a",))),
    ],
)
def test_sizes(cells, part):
    assert only([job("1", **cells)], "JobID", "Submit", "Elapsed", *cells).parts == (part,)


def test_raw_times():
    rows = [job("1", ElapsedRaw="90", TimelimitRaw="120", Submit="1740823200")]
    titles = ["JobID", "Submit", "ElapsedRaw", "TimelimitRaw", "NNodes"]
    for text in (delimited(rows, only=titles), fixed(rows, titles)):
        assert [(each.submit, each.runtime, each.limit) for each in read(text).records] == [(1740823200, 90, 7200)]


def test_without_elapsed_a_running_job_ends_with_the_log():
    rows = [job("1"), job("2", Start="2025-03-01T11:00:00", End="Unknown", State="RUNNING")]
    trace = read(delimited(rows, only=["JobID", "Submit", "Start", "End", "NNodes"]))
    assert [record.runtime for record in trace.records] == [3600, 300]


def test_a_job_arrives_when_its_dependency_is_met():
    rows = [job("1", Eligible="Unknown"), job("2", Eligible="2025-03-01T10:01:00")]
    first, second = read(delimited(rows)).records
    assert second.submit - first.submit == 60


def test_each_run_of_a_requeued_job_used_the_cluster():
    trace = read(delimited([job("1", State="REQUEUED", Elapsed="10:00"), job("1", Submit="2025-03-01T12:00:00")]))
    assert [record.runtime for record in trace.records] == [600, 3600]
    assert "as after a requeue, each of which is a job here: 1." in " ".join(trace.notes)


def test_a_heterogeneous_job_is_one_gang(write, figures):
    rows = [job("1"), job("2+0", AllocTRES="cpu=1,node=1"), step("2+0", "0"), job("2+1", Elapsed="00:10:00")]
    told = figures("--sacct", write("jobs.txt", delimited(rows)), *NODES)
    assert [(size["largest"], size["max_wait_s"]) for size in told["sizes"]] == [(2, 0), (3, 3600)]
    assert told["duration_s"] == 7200


def test_what_the_nodes_do_not_state_is_left_out(write, figures):
    jobs = write("jobs.txt", delimited([job("1"), job("2", AllocTRES="cpu=4,mem=1G,node=1")]))
    told = figures("--sacct", jobs, "--nodes", "2", "--node-size", "gpu=8")
    assert (told["jobs"], told["not_run"]) == (1, {"asks for nothing that the nodes have": 1})
    assert "The nodes state no cpu or memory, so the jobs ask for none." in told["notes"]
    assert figures("--sacct", jobs, "--nodes", "2", "--node-size", "cpu=64")["not_run"] == {
        "larger than the cluster": 1
    }


@pytest.mark.parametrize(
    ("width", "size", "lost"),
    [
        (10, "cpu=64", None),
        (10, "gpu=8", "GPUs"),
        (30, "gpu=8", "GPUs"),
        (45, "gpu=8,flavor=H100", None),
        (52, "gpu=8,flavor=H100", None),
        (52, "gpu=8,memory=1Ti", "memory"),
    ],
)
def test_a_cut_list_of_tres_is_refused_only_if_the_loss_matters(write, figures, width, size, lost):
    given = "--sacct", write("jobs.txt", fixed([job("1")], AllocTRES=width)), "--nodes", "2", "--node-size", size
    if lost:
        with pytest.raises(UserError, match=rf"line 3: AllocTRES '.*\+' is cut before the {lost}; run sacct with -P"):
            figures(*given)
    else:
        assert figures(*given)["useful_work_s"] == (32 if size == "cpu=64" else 16) * 3600


def test_a_cut_account_finds_its_queue(write, figures):
    jobs = write("jobs.txt", fixed([job("1", Account="machine_learning"), job("2", Account="other")]))
    queues = write("queues.json", json.dumps([b.queue("machine-learning")]))
    assert list(figures("--sacct", jobs, *NODES, "-f", queues)["queues"]) == ["machine-learning", "other"]


@pytest.mark.parametrize(
    ("column", "queue"),
    [("user", "ann"), ("partition", "gpu"), ("queue", "gpu"), ("group", "vision-lab"), ("WCKey", "wckey-7")],
)
def test_queue_by(column, queue):
    assert read(delimited([job("1", WCKey="7")]), queue_by=column).records[0].queue == queue


def test_added_columns_and_the_user_reach_the_gang(write):
    jobs = write("jobs.txt", delimited([job("1") | {"checkpoint (min)": "30", "queue": "a"}]))
    (found,) = load(Inputs(sacct=jobs, nodes=(2,), node_size=(NodeSize(((GPU, 8),)),)), Policy()).jobs
    assert (found.checkpoint, found.queue, found.members[0][0].traits.settings.user) == (1800, "a", "ann")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "it is empty"),
        (delimited(LOG).partition("\n")[2], "no header such as sacct prints"),
        (fixed(LOG, ["JobID", "JobName", "NCPUS", "State"]), "line 1: the header has no column Submit or Elapsed; run"),
        (delimited([job("1", AllocTRES="lots")]), "line 2: AllocTRES 'lots' is not a list"),
        (delimited([job("1", AllocTRES="gres/gpu=0.5")]), "not a whole number"),
        (delimited([job("1", AllocTRES="mem=much")]), "not an amount"),
        (
            delimited([dict.fromkeys(job(""), "") | {"Priority": "-", "NCPUS": "cores"}, *LOG]),
            "line 2: NCPUS 'cores' is not a number",
        ),
        (delimited([job("1", JobName="two\nlines")]), "this row has 2; if a value holds a line break"),
        (delimited([job("1", Elapsed="long")]), "line 2: Elapsed 'long' is not a time"),
        (delimited([job("1", Elapsed="10:30")], ";"), "may be hours or minutes"),
        (delimited([job("1", Submit="Ystday 10:00")]), "line 2: Submit 'Ystday 10:00' is not a date"),
        (delimited(LOG)[:-40], "line 12: the header has 15 columns, but this row has"),
        (delimited([job("1", Comment="c|d")], only=["JobName", "Account", "Comment", *list(job(""))[5:]]), "holds '|'"),
        (delimited(LOG, only=["JobName", "Submit", "Elapsed", "NNodes"]), "line 3: steps cannot be told from jobs"),
        (fixed(LOG).replace("\n102  ", "\n102"), "line 9: its cells do not line up"),
        (fixed(LOG, ["JobID", "User", "Submit", "Elapsed", "AllocTRES"], AllocTRES=10), "before the number of nodes"),
    ],
    ids=range(16),
)
def test_what_cannot_be_read_is_refused_with_its_line(text, said):
    with pytest.raises(UserError) as refusal:
        read(text)
    assert said in str(refusal.value)
