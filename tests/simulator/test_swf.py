import gzip

import pytest

from gangsched.model.errors import UserError
from gangsched.simulator.trace import MOST_BYTES


def line(job, submit, runtime, size, limit=-1, status=1, given=-1, user=-1):
    return f"{job} {submit} -1 {runtime} {given} -1 -1 {size} {limit} -1 {status} {user} -1 -1 -1 -1 -1 -1\n"


TRACE = "; MaxProcs: 4\n" + line(1, 50, 100, 4, user=7) + line(2, 60, 5, -1, given=2, user=8)


def test_figures_of_a_trace_worked_by_hand(write, figures):
    told = figures("--swf", write("t.swf", TRACE), "--nodes", "4")
    assert (told["jobs"], told["mean_wait_s"], told["max_wait_s"], told["duration_s"]) == (2, 45, 90, 105)
    assert told["mean_bounded_slowdown"] == (1 + 95 / 10) / 2
    assert told["utilization"] == pytest.approx((4 * 100 + 2 * 5) / (4 * 105))


def test_gzip_standard_input_and_the_size_in_the_header_give_the_same(write, figures):
    expected = figures("--swf", write("t.swf", TRACE), "--nodes", "4")
    assert figures("--swf", write("t.swf.gz", gzip.compress(TRACE.encode()))) == expected
    assert figures("--swf", "-", stdin=TRACE.replace("\n", "\r\n\r\n").replace(" ", "\t")) == expected


def test_processors_share_larger_nodes(write, figures):
    assert figures("--swf", write("t.swf", TRACE), "--nodes", "2", "--node-size", "cpu=3")["max_wait_s"] == 0


def test_jobs_that_cannot_run_are_counted(write, figures):
    bad = [line(3, 0, -1, 1, status=5), line(4, 0, 9, -1), line(5, 0, 9, 5), line(6, 0, -1, 1), line(7, 0, 9, 10**12)]
    told = figures("--swf", write("t.swf", TRACE + "".join(bad) + line(8, 70, 0, 1)))
    assert told["not_run"] == {"cancelled": 1, "no size": 1, "larger than the cluster": 2, "no run time": 1}
    assert (told["jobs"], told["jobs_read"]) == (3, 8)


def test_queues_by_user(write, figures):
    queues = figures("--swf", write("t.swf", TRACE), "--queue-by", "user")["queues"]
    assert {name: queue["max_wait_s"] for name, queue in queues.items()} == {"user-7": 0, "user-8": 90}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (TRACE + "3 70 -1 5\n", "t.swf, line 4: a job has 18 fields"),
        (TRACE + line(3, 70, "nan", 1), "line 4: field 4 is 'nan', not a number"),
        (TRACE + line(3, 70, 5, 1.5), "line 4: 1.5 is not a whole number"),
        ("; MaxProcs: 4\n", "it has no job"),
        (gzip.compress(TRACE.encode())[:-12], "damaged or cut short"),
        (TRACE.encode() + b"; \xe9\n", "line 4: this is not UTF-8 text"),
    ],
    ids=range(6),
)
def test_malformed_traces_are_refused(write, invoke, content, said):
    with pytest.raises(UserError, match=said):
        invoke("--swf", write("t.swf", content))


def test_the_size_limit_holds_for_what_gzip_unpacks(write, invoke):
    with pytest.raises(UserError, match="more than the limit of 64 MiB"):
        invoke("--swf", write("t.gz", gzip.compress(b"\n" * (MOST_BYTES // 8)) * 9))
