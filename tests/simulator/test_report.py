"""The report must not favour the worse setting, and the terminal, JSON and the page must say the same."""

import json
import os
import re
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pytest

from gangsched.model.errors import UserError
from gangsched.simulator import terminal
from gangsched.simulator.axes import TimeAxis
from gangsched.simulator.spelling import distinct_names
from tests.cluster import builders as b
from tests.dashboard.browser import chromium
from tests.simulator.pages import Page

HOUR, DAY = 3600, 86400
EXAMPLE_QUEUES = Path(__file__).parents[2] / "examples/queues.yaml"
TWO_TEAMS = ("--nodes", "4", "--node-size", "gpu=8", "-f", str(EXAMPLE_QUEUES))


class Report(NamedTuple):
    page: Page
    text: str
    settings: list[dict]


@pytest.fixture
def report(write, invoke, figures):
    """Also checks that the terminal has the page's tables, and that the queues add up to the summary."""

    def report(rows, *flags, header="name,submit,size,runtime,queue,priority"):
        given = "--csv", write("jobs.csv", "\n".join([header, *rows])), *flags
        text, told = invoke(*given, "--report", "r.html").stdout, figures(*given)
        page, lines = Page("r.html"), [line.split() for line in text.splitlines()]
        for title, cells in (page.table("summary") | page.table("settings")).items():
            assert " ".join([title, *cells]).split() in lines
        if len(told["queues"]) > 1:
            for name, cells in page.table("queues").items():
                assert " ".join([name, *cells]).split() in lines
        for each in (settings := [told, *told["compared"]]):
            assert sum(queue["jobs"] for queue in each["queues"].values()) == each["jobs"]
            assert sum(queue["not_started"] for queue in each["queues"].values()) == sum(each["not_run"].values())
        assert page.table("summary")["Jobs run"] == [f"{each['jobs']:,}" for each in settings]
        return Report(page, text, settings)

    return report


def bars(row):
    return [(each["class"], float(each["x"][:-1]), float(each["width"][:-1])) for each in row.all("rect")]


def ticks(figure):
    return [" ".join(each.text.split()) for each in figure.all("div", "axis")[0].all("text")]


@pytest.mark.parametrize("odd", ["long,0,1,1,28d,research", "never,0,4,8,1h,production"])
def test_one_odd_job_does_not_squeeze_the_timeline(report, odd):
    rows = [f"job-{at},{at * 5 * HOUR},2,8,3h,{('research', 'production')[at % 2]}" for at in range(100)]
    rows += ["late,251h,2,8,3h,research", "later,251h,2,8,3h,research", odd]
    page = report(rows, *TWO_TEAMS, header="name,submit,size,gpu,runtime,queue").page
    [timeline] = page.all("figure", "timeline")
    [worst] = timeline.all("div", "worst")
    assert worst.all("span")[0].text.startswith("late")
    *drawn, (style, *place) = bars(worst)
    assert style == "mark"
    assert ("wait", *place) in drawn
    widths = [width for row in timeline.all("div", "job") for *_, width in bars(row)]
    assert len(widths) > 10
    assert median(widths) > 2


def test_short_jobs_with_long_names_and_dates(report):
    start = datetime(2025, 3, 1)
    dates = [start + timedelta(minutes=100 * at + 97 * (at == 70)) for at in range(100)]
    rows = [f"resnet-imagenet-sweep-of-the-learning-rate-{at:04},{date},1,8m" for at, date in enumerate(dates)]
    page = report(rows, "--nodes", "1", header="name,submit,size,runtime").page
    [timeline], [use] = page.all("figure", "timeline"), page.all("figure", "use")
    names = [row.all("span")[0].text for row in timeline.all("div", "job")]
    assert [name[-7:-3] for name in names] == ["0070", "0071"]
    assert ticks(use)[:2] == ["Mar 01 2025", "Mar 02 2025"]
    assert ticks(timeline)[:2] == ["21:45 Mar 05", "22:00 Mar 05"]


@pytest.mark.parametrize("date", [None, 0, 843_480_031, 1_740_787_200.5])
def test_ticks_are_distinct_at_every_scale(date):
    for span in (1.5**power for power in range(1, 53)):
        found = TimeAxis(3 * DAY - 77, 3 * DAY - 77 + span, date).ticks()
        assert 1 <= len({(tick.label, tick.below) for tick in found}) == len(found) <= 9


def test_names_stay_distinct_wherever_they_differ():
    names = [f"{'a' * at}{digit}{'a' * (90 - at)}" for at in (0, 45, 90) for digit in "12"] + ["same"] * 2
    short = distinct_names(names, 30)
    assert len(set(short)) == len(names)
    assert all(digit in name.partition(" #")[0] for name, digit in zip(short, "121212", strict=False))
    assert max(map(len, short)) <= 30


def test_an_evicted_job_is_drawn_as_waiting_only_while_it_waits(report):
    page = report(["victim,0,1,11h,,0", "urgent,8h,1,1h,,9"], "--nodes", "1").page
    assert bars(page.all("div", "worst")[0]) == [("wait", 40, 5), ("lost", 0, 40), ("c0", 45, 55), ("mark", 40, 5)]
    assert "wait 9h, evicted 1 time, 1h in line, 8h lost" in page.all("div", "worst")[0]["title"]
    outline = [point.split(",") for point in page.all("polygon", "wait")[0]["points"].split()]
    raised = [float(x) for x, y in outline if float(y) < 100]
    assert (min(raised), max(raised)) == pytest.approx((40, 45), abs=0.5)


def test_lost_work_is_no_utilization_and_no_share(report):
    rows = ["victim,0,2,10h,a,0", "urgent,8h,1,2h,a,9", "other,0,1,10h,b,0"]
    page, _, (wasteful, frugal) = report(rows, "--nodes", "3", "--compare", "preemption=disabled")
    assert page.table("summary")["Useful CPU utilization"] == ["53.3%", "88.9%"]
    assert page.table("summary")["Lost CPU hours"] == ["16.0", "0"]
    assert page.queues()["a"]["CPU share"] == ["68.8%", "68.8%"]
    assert page.queues()["a"]["Lost CPU hours"] == ["16.0", "0"]
    assert [len(use.all("polygon", "lost")) for use in page.all("figure", "use")] == [1, 0]
    assert (wasteful["useful_utilization"], frugal["useful_utilization"]) == pytest.approx((32 / 60, 32 / 36))
    queue = wasteful["queues"]["a"]
    assert (wasteful["utilization"], queue["share"], queue["useful_share"]) == pytest.approx(
        (48 / 60, 38 / 48, 22 / 32)
    )


def test_the_page_is_written_although_the_reader_has_left(write):
    jobs, (reader, writer) = write("jobs.csv", "submit,size,runtime\n0,1,5\n"), os.pipe()
    write("r.html", "the old report")
    os.close(reader)
    command = sys.executable, "-m", "gangsched", "simulate", "--csv", jobs, "--nodes", "1", "--report", "r.html"
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert ended.stderr == b""
    assert Page("r.html").table("summary")["Jobs run"] == ["1"]


def test_the_figures_are_printed_although_the_page_cannot_be_written(write, invoke, monkeypatch):
    printed = []
    monkeypatch.setattr(terminal, "print_results", lambda *results: printed.append(results))
    Path("r.html").symlink_to("gone/r.html")
    with pytest.raises(UserError, match=r"r\.html: No such file"):
        invoke("--csv", write("jobs.csv", "submit,size,runtime\n0,1,5\n"), "--nodes", "1", "--report", "r.html")
    assert printed


def test_jobs_that_cannot_run_are_named_and_counted_in_their_queues(report):
    rows = ["big-1,0,9,5,a,0", "big-2,0,9,5,a,0", "fine,0,1,5,a,0", "empty,0,,5,b,0"]
    page, text, [told] = report(rows, "--nodes", "2")
    assert {name: queue["Not run"] for name, queue in page.queues().items()} == {"a": ["2"], "b": ["1"]}
    for said in ("Larger than the cluster: big-1 (queue a), big-2 (queue a).", "Waits leave out the jobs that could"):
        assert said in text
        assert said in page.text
    assert [job["name"] for job in told["not_run_jobs"]["larger than the cluster"]] == ["big-1", "big-2"]


def test_a_setting_does_not_win_by_leaving_jobs_in_line(report):
    rows = ["big,1,2,100,100", *(f"small-{at},{at},1,1000,1000" for at in range(0, 9000, 500))]
    flags = "--nodes", "2", "--until", "2h", "--compare", "reserve-after=never"
    page, text, (_, never) = report(rows, *flags, header="name,submit,size,runtime,limit")
    assert (never["max_wait_s"], never["with_in_line"]["max_wait_s"]) == (0, 7199)
    assert page.table("summary")["Worst wait"] == ["16m39s", "1h59m+"]
    assert page.table("summary")["Mean wait of the jobs run"][1] == "0s"
    assert "as if they had started at the end" in text


@pytest.mark.parametrize("until", [(), ("--until", "10h")])
def test_a_job_that_its_queue_can_never_hold_has_no_wait(report, until):
    rows = ["never,0,4,8,1h,production", "first,0,3,8,20h,production", "second,1h,1,8,1h,production"]
    _, _, [told] = report(rows, *TWO_TEAMS, *until, header="name,submit,size,gpu,runtime,queue")
    assert told["with_in_line"]["max_wait_s"] == (9 if until else 19) * HOUR


def test_a_job_that_was_evicted_is_not_said_never_to_have_started(report):
    rows = ["victim,0,1,2h,,0", *(f"urgent,{at}h,1,10m,,9" for at in range(1, 13))]
    page, text, [told] = report(rows, "--nodes", "1", "--until", "12h5m")
    assert "victim (ran and was evicted 12 times)" in text
    assert told["waiting_after_eviction"] == 1
    assert "still waiting" in page.all("div", "worst")[0]["title"]
    assert "never started" not in Path("r.html").read_text("utf-8")


def test_each_settings_worst_wait_is_shown(report):
    rows = [*(f"filler-{at},{at}d,1,1h,,0" for at in range(1, 50)), "low,60d,1,10h,,0", "high,60d1h,1,1h,,9"]
    page = report(rows, "--nodes", "1", "--compare", "preemption=disabled").page
    assert page.table("longest") == {"low": ["2h", "0s"], "high": ["0s", "9h"]}
    assert [row.all("span")[0].text.split()[0] for row in page.all("div", "worst")] == ["low", "high"]


def test_the_worst_served_of_35_queues_is_shown_although_it_uses_least(report):
    rows = [*(f"job,0,1,{10 + at}h,team-{at},0" for at in range(34)), "job,1h,1,1m,tiny,0"]
    page, _, [told] = report(rows, "--nodes", "34")
    assert (told["worst_served_queue"], page.table("summary")["Worst-served queue"]) == ("tiny", ["tiny"])
    queues = page.queues()
    assert (next(iter(queues)), queues["tiny"]["Mean wait"]) == ("tiny", ["9h"])
    assert queues["5 other queues"]["Run"] == ["5"]
    assert "team-33" in queues


def test_gpus_are_shown_where_cpus_are_fuller(report):
    flags, header = ("--nodes", "1", "--node-size", "cpu=64,gpu=8"), "submit,size,runtime,cpu,gpu,queue"
    page, _, [told] = report(["0,1,1h,40,1,a", "0,1,1h,20,6,b"], *flags, header=header)
    assert told["resource"] == "cpu"
    summary = page.table("summary")
    assert (summary["Useful GPU utilization"], summary["Useful CPU utilization"]) == (["87.5%"], ["93.8%"])
    assert (page.queues()["a"]["GPU share"], page.queues()["a"]["CPU share"]) == (["14.3%"], ["66.7%"])
    assert "GPU in use" in page.text


def test_the_page_states_every_setting_and_input(report, monkeypatch):
    monkeypatch.setenv("GANGSCHED_PLACEMENT", "spread")
    flags = "--reserve-after", "1h30m15s", "--until", "3d", "--queue-by", "team", "--compare", "reserve-after=never"
    page, text, (told, _) = report(["0,1,5,research"], *TWO_TEAMS, *flags, header="submit,size,runtime,team")
    assert told["label"] == "reserve-after=1h30m15s"
    settings = page.table("settings")
    assert len(settings) == len(told["settings"])
    assert (settings["--reserve-after"], settings["--placement"]) == (["1h30m15s", "never"], ["spread", "spread"])
    stated = [each.text for each in page.all("dd")]
    assert {"--csv jobs.csv", f"-f {EXAMPLE_QUEUES}", "--until 3d", "--queue-by team"} < set(stated)
    assert "4 nodes of 8 nvidia.com/gpu" in stated
    assert "production: in company; weight 3; guaranteed 16 nvidia.com/gpu; limit 24 nvidia.com/gpu" in stated
    for row in page.all("table", "summary")[0].all("tbody")[0].all("tr"):
        assert row.all("small")[0].text in text


def test_a_narrow_terminal_stacks_the_figures_and_cuts_none(write, invoke, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "60"}.items():
        monkeypatch.setenv(name, value)
    jobs = write("jobs.csv", "submit,size,runtime,queue\n0,1,100,a\n0,1,100,b\n")
    text = invoke("--csv", jobs, "--nodes=1", "--compare=placement=spread", "--compare=runtimes=exact").stdout
    assert re.search(r"^ +Worst wait +1m40s +1m40s +1m40s$", text, re.MULTILINE)


def test_pods_of_other_schedulers_are_in_no_queue(write, invoke):
    foreign = b.pod("foreign")
    foreign["spec"]["schedulerName"] = "other"
    jobs = write("jobs.csv", "submit,size,runtime,queue\n0,1,5,a\n0,1,5,b\n")
    invoke("--csv", jobs, "-f", write("pod.json", json.dumps(foreign)), "--nodes=1", "--report=r.html")
    assert Page("r.html").queues()["(no queue)"]["Not run"] == ["1"]


_OFF_SCREEN = """() => [...document.querySelectorAll("th, td, text, .keys span, dd")]
    .filter(each => each.getBoundingClientRect().right > innerWidth).map(each => each.textContent)"""
_OVERFLOWING = """() => [...document.querySelectorAll(".line > svg")]
    .filter(each => each.getBoundingClientRect().bottom > each.parentNode.getBoundingClientRect().bottom + 1).length"""
_FILLS = "each => each.map(one => getComputedStyle(one).fill)"


async def test_the_page_fits_a_phone_and_paper_and_a_colour_has_one_meaning(write, invoke):
    rows = [f"{'long-name-' * 6}{at},{at}h,1,90m,team-{at // 2},{at % 2}" for at in range(18)]
    jobs = write("jobs.csv", "\n".join(["name,submit,size,runtime,queue,priority", *rows]))
    compared = "--compare=preemption=disabled,usage-half-life=0", "--compare=checkpoint=30m"
    invoke("--csv", jobs, "--nodes=1", *compared, "--report=r.html")
    async with chromium() as browser:
        page = await browser.new_page()
        await page.goto(Path("r.html").resolve().as_uri())
        for media, width in (("screen", 1366), ("screen", 360), ("print", 718)):
            await page.set_viewport_size({"width": width, "height": 800})
            await page.emulate_media(media=media)
            assert (await page.evaluate(_OFF_SCREEN), await page.evaluate(_OVERFLOWING)) == ([], 0)
        # Paper drops backgrounds, but not the fills of shapes.
        keys = await page.locator(".use .keys").first.locator("rect").evaluate_all(_FILLS)
        assert len(set(keys)) == len(keys) == 10
        assert set(await page.locator("polygon").evaluate_all(_FILLS)) == set(keys)
        assert not set(await page.locator(".whisker rect").evaluate_all(_FILLS)) & set(keys)
