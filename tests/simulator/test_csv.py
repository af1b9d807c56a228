import pytest

from gangsched.manifests.files.sources import Source
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.simulator import csv_table
from gangsched.simulator.csv_trace import read_csv
from gangsched.simulator.inputs import Inputs, load
from gangsched.simulator.nodes import NodeSize
from gangsched.simulator.trace import GPU, Part, TraceJob

CLEAN = "name,submit,size,runtime,limit,queue,cpu\na,0,4,600,3600,lab,1.5\nb,1200,2,90.5,,prod,2\n"
RECORDS = [
    TraceJob("a", 0, 600, (Part(4, (("cpu", 1500),)),), 3600, "lab"),
    TraceJob("b", 1200, 90.5, (Part(2, (("cpu", 2000),)),), None, "prod"),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, **options):
    return read_csv(Source("jobs.csv", text), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,,,,\n  \n"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace(",4,", ",4.0,").replace("1.5", "1.5E+00"),
        CLEAN.replace("1.5", "1500m").replace(",600,", ",0:10:00,").replace("3600", "1 hour"),
        CLEAN.replace("prod", " Prod "),
        CLEAN.replace("name,submit,size,runtime,limit", "JobName,Submit Time,NNodes,RUN_TIME (s),Timelimit"),
        CLEAN.replace("limit", "limit (min)").replace("3600", "60"),
        CLEAN + "Total,1200,6,690.5,3600,,3.5\n",
        "Jobs of March; by size\n\n" + CLEAN,
        "sep=;\n" + GERMAN,
        GERMAN.replace("1200", "1.200"),
        GERMAN.replace("1200", "1\N{NO-BREAK SPACE}200"),
        "\n".join(",".join(f'"{cell}"' for cell in reversed(line.split(","))) for line in CLEAN.splitlines()),
    ],
)
def test_every_way_of_saving_gives_the_same_jobs(text):
    assert read(text).records == RECORDS


@pytest.mark.parametrize(
    ("saved", "flags"),
    [
        (b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(), ()),
        (CLEAN.replace("\n", "\r").encode(), ()),
        (CLEAN.encode("utf-16"), ("--encoding", "utf-16")),
    ],
)
def test_bytes_as_other_systems_save_them(write, figures, saved, flags):
    cluster = ("--nodes", "2", "--node-size", "cpu=4")
    expected = figures("--csv", write("clean.csv", CLEAN), *cluster)
    assert figures("--csv", write("saved.csv", saved), *cluster, *flags) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "it is empty"),
        ("title\nname,submit,size\n", "line 2: the header has no column runtime"),
        ("submit,size,nodes,runtime\n", "line 1: the columns 'size' and 'nodes' both give the size"),
        ("submit,size,runtime\n\n0,1,soon\n", "line 3: runtime 'soon' is not a time"),
        ("submit,size,runtime\n0,1,NaN\n", "line 2: runtime 'NaN' is not a time"),
        ("submit,size,runtime\n0,1,-5\n", "line 2: runtime '-5' is negative"),
        ("submit,size,runtime\n0,1,1e30\n", "is more than 10 years"),
        ("submit,size,runtime\n0,1.5,5\n", "line 2: size '1.5' is not a whole number"),
        ("submit,size,runtime\n0,1,10:30\n", "may be hours or minutes; write 10:30:00 or 0:10:30"),
        ("submit;size;runtime\n0;1;1.200\n", "may have decimals or thousands"),
        ('submit,size,runtime\n0,1,"1,200"\n', "may have decimals or thousands"),
        ("submit,size,runtime\n0,1,1,5\n", "line 2: the header has 3 columns, but this row has 4"),
        ("submit,size,runtime\n0,1\n", "line 2: the header has 3 columns, but this row has 2"),
        ('submit,size,runtime\n0,1,5\n"0,1,5\n', "line 3: unexpected end of data"),
        ("submit,size,runtime,gpu,num_gpu\n0,2,5,4,9\n", "num_gpu '9' is not 2 members times 4 GPUs"),
        ("submit,size,runtime,checkpoint\n0,1,5,yes\n", "line 2: checkpoint 'yes' is not a time"),
        ("submit,size,runtime,memory\n0,1,5,16\n", "memory '16' needs a unit"),
        ("submit,size,runtime\n01/02/2025 10:00,1,5\n", "line 2: submit '01/02/2025 10:00' may have the day or"),
        ("submit,size,runtime\n2025-01-02 10:00,1,5\n60,1,5\n", "line 3: submit '60' is not a date"),
        ("submit,size,runtime\n45352.41,1,5\n45353,1,5\n", "may be seconds or a spreadsheet's day numbers"),
    ],
)
def test_what_is_ambiguous_or_malformed_is_refused_with_its_line(text, said):
    with pytest.raises(UserError) as refusal:
        read(text)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("2025-01-31T10:00:00Z", "2025-02-01T12:00:00+01:00", {}),
        ("2025-01-31 10:00", "2025-02-01 11:00", {}),
        ("31.01.2025 10:00", "01.02.2025 11:00", {}),
        ("31/01/2025 10:00", "01/02/2025 11:00", {}),
        ("1/31/2025 10:00 AM", "2/1/2025 11:00 AM", {}),
        ("31 Jan 2025 10:00:00", "1 Feb 2025 11:00:00", {}),
        ("01/02/2025 10:00", "02/02/2025 11:00", {"date_format": "%d/%m/%Y %H:%M"}),
        ("1h", "1-02:00:00", {}),
    ],
)
def test_submit_times_a_day_and_an_hour_apart(first, second, options):
    one, two = read(f"submit,size,runtime\n{first},1,5\n{second},1,5\n", **options).records
    assert two.submit - one.submit == 25 * 3600


@pytest.mark.parametrize(("title", "cell"), [("memory", "16Gi"), ("mem", "16 GiB"), ("Memory (MiB)", "16384")])
def test_memory(title, cell):
    assert read(f"submit,size,runtime,{title}\n0,1,5,{cell}\n").records[0].parts[0].each == (("memory", 16 * 2**30),)


def test_jobs_that_cannot_run_and_unread_columns_are_reported():
    trace = read("submit,size,runtime,state,cost\n0,1,0,CANCELLED by 7,\n0,1,9,CANCELLED,\n0,,5,,\n0,1,,,\n,1,5,,\n")
    assert [record.runtime for record in trace.records] == [9]
    assert sorted(each.cause for each in trace.skipped) == ["cancelled", "no run time", "no size", "no submit time"]
    assert trace.notes == ["Columns not read: cost."]


def test_too_many_jobs(monkeypatch):
    monkeypatch.setattr(csv_table, "MOST_JOBS", 1)
    with pytest.raises(UserError, match="line 3: it has more than the limit of 1 jobs"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("titles", "cells", "members"),
    [
        ("num_gpu", "32", [(8, 4)]),
        ("num_gpu", "3", [(3, 1)]),
        ("Total GPUs", "12", [(6, 2)]),
        ("gpus", "17", [(6, 2), (5, 1)]),
        ("size,total gpus", "4,8", [(2, 4)]),
        ("size,total gpus", ",16", [(8, 2)]),
        ("gpus per node,total gpus", "2,8", [(2, 4)]),
        ("size,gpu,num_gpu", "4,2,8", [(2, 4)]),
        ("num_gpu,cpu", "4,100", [(2, 2)]),
    ],
)
def test_a_total_of_gpus_is_split_over_the_fewest_members(write, titles, cells, members):
    jobs = write("jobs.csv", f"job_id,submission_time,duration,{titles}\nx,5010,1265,{cells}\n")
    workload = load(Inputs(csv=jobs, nodes=(16,), node_size=(NodeSize((("cpu", 64_000), (GPU, 8))),)), Policy())
    assert [(dict(pod.shape.requests)[GPU], count) for pod, count in workload.jobs[0].members] == members


def test_members_of_two_sizes_are_one_gang(write, figures):
    jobs = write("jobs.csv", "submit,runtime,num_gpu\n0,100,8\n1,100,15\n")
    told = figures("--csv", jobs, "--nodes", "2", "--node-size", "gpu=8")
    assert (told["max_wait_s"], told["useful_work_s"]) == (99, 2300)


def test_files_that_were_joined_have_their_header_twice():
    assert read(CLEAN + CLEAN).records == RECORDS * 2
