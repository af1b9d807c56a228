"""`gangsched usage` on files, and what dry runs take from stored usage."""

import json

import pytest
from click.testing import CliRunner

from gangsched.cli.main import gangsched
from gangsched.explain.explainer import Explainer
from gangsched.manifests.observing.dumps import observe_files
from gangsched.manifests.usage import objects
from gangsched.model.history import PastRun
from gangsched.model.policy import Policy
from gangsched.model.times import format_time
from gangsched.model.usage import DAY, OTHER, Payer, Row

GPU, TODAY = "nvidia.com/gpu", 20_850
NOW = TODAY * DAY + 600
RUN = PastRun(NOW - 60, 50, ((GPU, 8),), "q", "a")


@pytest.fixture
def snapshot(tmp_path):
    hour = {GPU: 3600, "cpu": 3600 * 500, "memory": 3600 * 2**31}
    rows = {
        Row(TODAY - age, "q", name, user, "H100"): hour for age in (0, 60) for name, user in (("a", ""), ("b", OTHER))
    }
    current = objects.Current(NOW, 0, rows, {Payer("q", "a", ""): {GPU: 4}}, (RUN,))
    period = (TODAY - 60) // objects.DAYS_PER_ARCHIVE
    items = [
        objects.current_body("gangsched", current.without(period)),
        objects.archive_body("gangsched", period, current, None),
        objects.archive_body("gangsched", period + 1, current, None) | {"spec": {"format": 7}},
    ]
    for each in items:
        each["metadata"]["uid"] = each["metadata"]["name"]
    head = {"apiVersion": "gangsched.io/v1alpha1", "kind": "Snapshot", "formatVersion": 1, "takenAt": format_time(NOW)}
    (tmp_path / "snapshot.json").write_text(json.dumps(head | {"items": items}))
    return str(tmp_path / "snapshot.json")


def usage(snapshot, *flags):
    return CliRunner().invoke(gangsched, ["usage", "--snapshot", snapshot, *flags])


def test_json_has_the_keys_that_were_asked_for_in_cores_and_gibibytes(snapshot):
    flags = "--by=day,user", "-n", "a", "--resource=cpu", "--resource=memory", "-o", "json"
    row = {"day": "2027-02-01", "user": "", "flavor": "H100"}
    assert json.loads(usage(snapshot, *flags).stdout) == {
        "at": "2027-02-01T00:10:00Z",
        "since": "2027-01-02T00:00:00Z",
        "until": "2027-02-01T00:10:00Z",
        "rows": [row | {"resource": "cpu", "hours": 0.5}, row | {"resource": "memory", "hours": 2}],
        "notes": [],
    }


def test_notes_say_what_the_figures_lack(snapshot):
    result = usage(snapshot, "--since=0001-01-01", "--by=user", "--resource=gpu", f"--resource={GPU}")
    assert [line.split() for line in result.stdout.splitlines()[1:]] == [
        [name, GPU, "H100", "2.00"] for name in ("-", OTHER)
    ]
    for note in ("kept for 400 days", "its format is 7", "Nothing used gpu", "Totals are exact"):
        assert note in result.stderr


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--by=team", "'team' is not one of day, queue, namespace, user"),
        ("--since=2027-02-30", "is not a date"),
        ("--since=last week", "is not a date"),
        ("--until=31d", "--since is later than --until"),
    ],
)
def test_a_bad_flag_is_named(snapshot, flag, cause):
    result = usage(snapshot, flag)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_dry_run_knows_past_use_and_run_times(snapshot):
    state = Explainer(observe_files([snapshot]), Policy()).dry_run.engine._state
    assert (state.usage.of_queue("q").average(NOW), state.history.export()) == ({GPU: 4}, (RUN,))
