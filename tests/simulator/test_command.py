import re
from pathlib import Path

import pytest

from gangsched.model.errors import UserError
from gangsched.simulator import terminal
from tests.simulator.pages import Page

STREAM = "name,submit,size,runtime,limit\nbig,1,2,100,100\n" + "".join(
    f"small,{at},1,1000,1000\n" for at in range(0, 20_000, 500)
)
"""One node frees up every 500 s, and never both at once."""


def test_the_sample_runs_with_no_input_and_shows_the_gain(figures):
    told = figures()
    assert told["jobs"] == told["jobs_read"] > 100
    assert told["max_wait_s"] < told["compared"][0]["max_wait_s"] / 2
    assert figures() == told


def test_a_comparison_gives_what_separate_runs_give(write, figures):
    given = ("--csv", write("jobs.csv", STREAM), "--nodes", "2")
    told = figures(*given, "--compare", "reserve-after=1h,placement=spread", "--compare", "reserve-after=never")
    alone = figures(*given, "--reserve-after", "1h", "--placement", "spread")
    assert all(told["compared"][0][key] == alone[key] for key in ("settings", "sizes", "utilization"))
    waits = [each["sizes"][1]["max_wait_s"] for each in (told, *told["compared"])]
    assert waits == [999, 4499, 20_499]


def test_backfill_needs_declared_run_times(write, figures):
    jobs = write("jobs.csv", "submit,size,runtime,limit\n0,1,1000,1000\n1,2,100,100\n400,1,100,900\n")
    told = figures("--csv", jobs, "--nodes", "2", "--compare", "runtimes=exact", "--compare", "runtimes=none")
    assert [each["sizes"][0]["max_wait_s"] for each in (told, *told["compared"])] == [700, 0, 700]


def test_until_stops_the_clock(write, figures):
    told = figures(
        "--csv", write("jobs.csv", "submit,size,runtime\n0,1,90\n0,1,90\n99,1,5\n"), "--nodes=1", "--until=1m"
    )
    assert (told["duration_s"], told["utilization"], told["still_running"]) == (60, 1, 1)
    assert told["not_run"] == {"still waiting (InsufficientCapacity)": 1, "submitted after the end": 1}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--swf", "a", "--csv", "b"), "only one of"),
        (("--compare", "speed=fast"), "is not FLAG=VALUE"),
        (("--compare", "placement=tight"), "'tight' is not one of"),
        (("--node-size", "cpu"), "is not RESOURCE=AMOUNT"),
        (("--node-size", "gpu:a=8,flavor=b"), "a node has one flavor"),
        (("--node-size", "gpu=8,flavor=RTX 4090"), "is not a label's value"),
        (("--node-size", "flavor=a"), "names no resource"),
        (("--nodes", "1", "--nodes", "2", "--node-size", "gpu=8"), "one --node-size for each --nodes"),
        (("--encoding", "gzip"), "is not an encoding"),
        (("--report", "nowhere/report.html"), "does not exist"),
        (("--csv", "a", "--report", "a"), "would overwrite an input"),
    ],
)
def test_wrong_flags(invoke, arguments, said):
    result = invoke(*arguments)
    assert result.exit_code == 2
    assert said in result.stderr


@pytest.mark.parametrize(
    ("flags", "said"), [((), "give --nodes"), (("--nodes", "2"), "--node-size"), (("--nodes", "99999"), "limit of")]
)
def test_the_cluster_must_be_described(write, invoke, flags, said):
    with pytest.raises(UserError, match=said):
        invoke("--csv", write("jobs.csv", "submit,size,runtime,gpu\n0,1,5,8\n"), *flags)


def test_the_report_has_its_plots_and_needs_nothing_else(write, invoke):
    invoke("--csv", write("jobs.csv", STREAM), "--nodes", "2", "--compare", "runtimes=none", "--report", "r.html")
    page = Page("r.html")
    assert [len(page.all("figure", kind)) for kind in ("use", "timeline")] == [2, 2]
    assert all(title in page.text for title in ("Use over time", "Waits by gang size", "Timeline", "runtimes=none"))
    assert not page.attribute_names & {"src", "href"}
    assert not re.search(r"\b(nan|inf)\b|url\(", Path("r.html").read_text("utf-8"))


def test_a_report_of_nothing(write, invoke):
    invoke("--csv", write("jobs.csv", "submit,size,runtime\n0,1,0\n"), "--nodes", "2", "--report", "r.html")
    assert "1 job on 2 nodes" in Page("r.html").text


def test_users_text_stays_text(write, invoke):
    text = "<script>x</script>[bold]:smile:[/x]"
    jobs = write("jobs.csv", f"name,submit,size,runtime,queue,{text}\n{text},0,1,5,{text},\nb,0,1,5,\x1b[31mred,\n")
    shown = invoke("--csv", jobs, "--nodes", "1", "--report", "r.html").stdout
    assert shown.count(text) >= 3
    assert "\\x1b[31mred" in shown
    page = Page("r.html")
    assert text in page.text
    assert "script" not in page.tags


def test_the_progress_bar_is_for_terminals(write, invoke, monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    given = ("--csv", write("jobs.csv", STREAM), "--nodes", "2", "-o", "json")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    piped = invoke(*given)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    watched = invoke(*given)
    assert (piped.stderr, piped.stdout) == ("", watched.stdout)
    assert "41/41" in watched.stderr
