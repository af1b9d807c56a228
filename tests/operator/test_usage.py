"""Usage is stored in the API server, and `gangsched usage` reads it."""

import csv
import io
import time
from collections import Counter
from datetime import datetime

import pytest

from gangsched.manifests.usage import objects
from gangsched.manifests.usage.objects import PATH, Current
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.history import PastRun
from gangsched.model.usage import DAY, Payer, Row
from gangsched.sandbox.api import MERGE
from gangsched.sandbox.pod_life import RUN_SECONDS
from tests.cluster.builders import gang, node, pod, priority_class, queue
from tests.cluster.commands import ask, command
from tests.cluster.probes import metric
from tests.cluster.waiting import eventually

GPU, USER = "nvidia.com/gpu", "gangsched.io/user"
WRITES = "/gangusages"


def seconds_of(time):
    return datetime.fromisoformat(time).timestamp()


async def test_it_agrees_with_the_pods_across_a_crash_and_a_failover(cluster, new_scheduler):
    flags, ended = (f"--scheduler-name={cluster.namespace}", "--scheduler-name=gangsched"), {}

    async def submit(name, user, gpus, seconds, on="H100", **spec):
        notes = {USER: user, RUN_SECONDS: str(seconds)}
        await cluster.create(gang(name, 2, 1, gpu=gpus, annotations=notes, nodeSelector={FLAVOR_LABEL: on}, spec=spec))
        await cluster.until_bound(name, 2)

    async def until_ended(name):
        async def check():
            pods = await cluster.pods(name)
            assert [each["status"]["phase"] for each in pods] == ["Succeeded"] * 2
            ended[name] = pods

        await eventually(check)

    first, second, third = [await new_scheduler() for _ in range(3)]
    await cluster.create(
        queue("q"), *(node(each.lower(), 64, gpu=64, labels={FLAVOR_LABEL: each}) for each in ("A100", "H100"))
    )
    await first.start(*flags)
    await submit("throughout", "ann", 1, 3600, queue="q")
    await submit("stored", "bob", 8, 2, on="A100")
    await submit("before-the-crash", "cy", 4, 4)
    await submit("while-down", "di", 2, 7, queue="q")
    await until_ended("stored")
    await eventually(lambda: bool(first.writes(WRITES)))
    await until_ended("before-the-crash")
    await cluster.delete("Pod", "stored-0", "stored-1")
    assert await metric(first, "gangsched_usage_seconds_total", queue="q", resource=GPU, flavor="H100") > 0
    await first.crash()
    await until_ended("while-down")

    await second.start(*flags, "--leader-elect=true")
    await eventually(lambda: bool(second.logged("leading")))
    await submit("deleted", "ann", 8, 2, on="A100")
    await third.start(*flags, "--leader-elect=true")
    await until_ended("deleted")
    await cluster.until_status("deleted", phase="Finished")
    await cluster.delete("Pod", "deleted-0", "deleted-1", "while-down-0")
    assert second.writes(WRITES) == []  # Five minutes have not passed since the first wrote.
    await second.stop()
    await submit("last", "bob", 4, 2)
    await until_ended("last")

    answer = await ask(cluster, "usage", *flags, "--by=queue,namespace,user")
    expected, logged = Counter(), {}
    for each in [*await cluster.pods("throughout"), *(each for pods in ended.values() for each in pods)]:
        status, notes = each["status"], each["metadata"]["annotations"]
        start = next(one["lastTransitionTime"] for one in status["conditions"] if one["type"] == "PodScheduled")
        end = status["containerStatuses"][0]["state"].get("terminated", {}).get("finishedAt", answer["at"])
        gpus = int(each["spec"]["containers"][0]["resources"]["requests"][GPU])
        in_queue = "q" if each["metadata"]["name"].startswith(("throughout", "while-down")) else "default"
        key = in_queue, cluster.namespace, notes[USER], each["spec"]["nodeName"].upper()
        expected[key] += gpus * (seconds_of(end) - seconds_of(start))
    found = {
        (row["queue"], row["namespace"], row["user"], row["flavor"]): row["hours"] * 3600 for row in answer["rows"]
    }
    print(f"GPU-seconds by the command: {found}\nby the pods: {expected}")
    assert found == pytest.approx(expected, rel=0.01)
    assert [len(each.writes(WRITES)) for each in (first, second, third)] == [1, 1, 0]

    await eventually(lambda: bool(third.logged("run ended")))
    for run in (run for each in (first, second, third) for run in each.logged("run ended")):
        logged[run["run"]] = next(each["seconds"] for each in run["usage"] if each["resource"] == GPU)
    assert sum(logged.values()) == sum(expected.values()) - expected["q", cluster.namespace, "ann", "H100"]


async def test_status_and_explain_tell_who_evicted_a_gang(cluster, scheduler):
    await cluster.create(node("a", 4), priority_class("high", 10), gang("low", 2, 2))
    await cluster.until_bound("low", 2)
    assert scheduler.writes(WRITES) == []
    await cluster.create(gang("urgent", 1, 4, priorityClassName="high"))

    async def check():
        (run,) = (await cluster.get("PodGroup", "low")).get("status", {}).get("runs", []) or [{}]
        assert (run.get("outcome"), run.get("evictedFor")) == ("Evicted", f"{cluster.namespace}/urgent")

    await eventually(check)
    text = (await command(cluster.plane.kubeconfig, "explain", "low", "-n", cluster.namespace)).stdout
    assert f"Evicted   preempted by gang {cluster.namespace}/urgent" in text
    assert [run["eviction_cause"] for run in scheduler.logged("run ended")] == ["priority"]


@pytest.mark.parametrize(
    "spec", [{"format": 2, "days": "theirs"}, {"format": 1, "firstDay": "2027-01-01", "days": "AAAA"}]
)
async def test_an_object_that_cannot_be_read_is_left_alone(cluster, stopped_scheduler, spec):
    await cluster.api.request("POST", PATH, objects.current_body("gangsched", Current()) | {"spec": spec})
    await cluster.create(node("a", 4), gang("g", 1, 1))
    await stopped_scheduler.start()
    await cluster.until_bound("g", 1)
    with pytest.raises(Exception, match="the GangUsage gangsched cannot be read"):
        await ask(cluster, "usage")
    assert "Past use is left out" in (await ask(cluster, "status"))["notes"][0]
    assert await stopped_scheduler.stop() == 0
    assert stopped_scheduler.writes(WRITES) == []
    assert [each["cause"][:38] for each in stopped_scheduler.logged("usage is not stored")] == [
        "the GangUsage gangsched cannot be read"
    ] * 2


async def test_past_days_are_archived_and_reach_tables_spreadsheets_and_snapshots(cluster, stopped_scheduler, tmp_path):
    today, users = int(time.time()) // DAY, ["=1+1", 'a,"b";@c', "\x1b[31m"]
    rows = {Row(today - age, "q", "ns", user, "H100"): {GPU: 7200} for age in (2, 40) for user in users}
    stored = Current(
        (today - 1) * DAY,
        today - 40,
        rows,
        {Payer("q", "ns", "ann"): {GPU: 4}},
        (PastRun(1, 60, (("cpu", 5),), "q", "ns"),),
    )
    await cluster.api.request("POST", PATH, objects.current_body("gangsched", stored))
    await cluster.api.request(
        "PATCH", f"{PATH}/gangsched", {"metadata": {"labels": {"backup": "yes"}}}, content_type=MERGE
    )
    await cluster.create(node("a", 4), pod("p", 1))
    await stopped_scheduler.start()
    await cluster.until_bound("p", 1)
    await cluster.finish("p")

    async def is_written():
        return f"PUT {PATH}/gangsched" in [each.partition("?")[0] for each in stopped_scheduler.writes(WRITES)]

    await eventually(is_written)
    assert await stopped_scheduler.stop() == 0
    current, *archives = (await cluster.api.request("GET", PATH))["items"]
    assert (current["metadata"]["labels"]["backup"], len(archives)) == ("yes", 2)
    written = objects.read_current("gangsched", {"gangsched": current["spec"]})
    assert [run.queue for run in written.history] == ["q", "default"]
    assert 4 * 0.5 ** (2 / 7) < written.averages["q", "ns", "ann"][GPU] < 4 * 0.5 ** (1 / 7)

    async def usage(*flags):
        return await command(cluster.plane.kubeconfig, "usage", *flags)

    assert (await usage("--no-headers")).stdout.split() == ["q", GPU, "H100", "6.00"]
    assert (await usage("--no-headers", "--by=", "--since=400d", "--until=3d")).stdout.split() == [GPU, "H100", "6.00"]
    assert "\x1b" not in (await usage("--by=user")).stdout
    cells = csv.DictReader(io.StringIO((await usage("--by=user", "--since=60d", "-o", "csv")).stdout))
    assert {each["user"]: float(each["hours"]) for each in cells} == {"'=1+1": 4, 'a,"b";\'@c': 4, "\\x1b[31m": 4}

    (tmp_path / "snapshot").write_text((await command(cluster.plane.kubeconfig, "snapshot")).stdout)
    assert (tmp_path / "snapshot").read_text().count('"GangUsage"') == 1
    assert "No archive was found" in (await usage(f"--snapshot={tmp_path / 'snapshot'}")).stderr


async def test_a_tenant_who_may_not_read_it_is_told_so(tenant):
    with pytest.raises(Exception, match="you may not list gangusages"):
        await command(tenant, "usage")
