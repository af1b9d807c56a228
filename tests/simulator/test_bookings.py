"""Nodes that are booked a week ahead are used until then, and are empty at the start."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.simulator.inputs import Inputs, load
from gangsched.simulator.replay import replay

HOUR, WEEK = 3600, 7 * 86400
MONDAY = datetime(2027, 1, 4, 9, tzinfo=UTC)


def booking(start, **spec):
    times = {"start": start.isoformat(), "end": (start + timedelta(hours=8)).isoformat()}
    spec = {"nodeSelector": {"matchLabels": {}}, **times, **spec}
    body = {"apiVersion": "gangsched.io/v1alpha1", "kind": "GangBooking", "metadata": {"name": "work"}, "spec": spec}
    return json.dumps(body)


def a_booked_week(write, declared, nodes=2, spread=0.2):
    """Jobs of one or two nodes and about an hour come a little faster than they can run. All nodes are booked."""
    dice, rows = random.Random(1), ["submit,size,runtime,limit"]
    for number in range(nodes * 130):
        submit = MONDAY + timedelta(hours=max(0, number - 3 * nodes) * 1.4 / nodes)
        runtime = round(HOUR * dice.uniform(1 - spread, 1 + spread))
        rows.append(
            f"{submit.isoformat()},{dice.randint(1, 2)},{runtime},{round(HOUR * (1 + spread)) if declared else ''}"
        )
    files = (write("booking.json", booking(MONDAY + timedelta(weeks=1))),)
    inputs = Inputs(csv=write("jobs.csv", "\n".join(rows)), filenames=files, nodes=(nodes,))
    return replay(load(inputs, Policy()), Policy()).histories


def node_seconds(histories, since, until, lost=True):
    spans = (span for each in histories for span in each.spans if lost or not span.lost)
    return sum(span.amounts["pods"] * max(0, min(span.end, until) - max(span.start, since)) for span in spans)


@pytest.mark.parametrize("declared", [True, False])
def test_booked_nodes_are_used_all_week_and_are_empty_at_the_start(write, declared):
    histories = a_booked_week(write, declared)
    assert node_seconds(histories, 0, WEEK, lost=False) >= 0.8 * 2 * WEEK
    assert node_seconds(histories, WEEK, WEEK + 8 * HOUR) == 0
    assert all(each.end for each in histories)
    assert sum(each.evictions for each in histories) <= (0 if declared else 2)


def test_a_job_waits_for_a_booking_that_ends_long_after_all_else(write, figures):
    jobs = write("jobs.csv", f"submit,size,runtime\n{MONDAY.isoformat()},1,60")
    held = write("booking.json", booking(MONDAY, end=(MONDAY + timedelta(days=30)).isoformat()))
    told = figures("--csv", jobs, "-f", held, "--nodes", "1")
    assert told["max_wait_s"] == 30 * 86400
    assert any("begins at 2027-01-04T09:00:00Z" in note for note in told["notes"])


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"end": "2027-01-01T00:00:00Z"}, "after the start"),
        ({"end": "2027-02-01T00:00:00"}, "timezone"),
        ({"end": "9999-02-01T00:00:00Z"}, "years"),
        ({"nodeSelector": {"rack": "r1"}}, "needs matchLabels"),
    ],
)
def test_a_bad_booking_is_refused_with_its_cause(write, invoke, spec, cause):
    with pytest.raises(UserError, match=cause):
        invoke("-f", write("booking.json", booking(MONDAY, **spec)))
